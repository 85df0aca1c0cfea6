//resgen:optional

package service

import (
	"context"
	"log/slog"
)

// AnnotateLog adds to each log line the attributes that from derives from the line's context, such as a trace id. It also affects
// loggers that were obtained earlier.
func (s *Service) AnnotateLog(from func(context.Context) []slog.Attr) { s.output.annotate.Store(&from) }

type annotatingHandler struct {
	slog.Handler
	output *logOutput
}

func (h annotatingHandler) Handle(ctx context.Context, line slog.Record) error {
	if from := h.output.annotate.Load(); from != nil && *from != nil {
		line = line.Clone()
		line.AddAttrs((*from)(ctx)...)
	}
	return h.Handler.Handle(ctx, line)
}

func (h annotatingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return annotatingHandler{h.Handler.WithAttrs(attrs), h.output}
}

func (h annotatingHandler) WithGroup(name string) slog.Handler {
	return annotatingHandler{h.Handler.WithGroup(name), h.output}
}
