package prompts

import (
	"cmp"
	"context"
	"fmt"

	tea "charm.land/bubbletea/v2"
)

// fullScreen shows all questions in one Bubble Tea program. With a program for each question, the terminal would be
// restored in between, and keys typed ahead would be echoed or lost.
type fullScreen struct {
	ctx     context.Context
	options Options

	program *tea.Program
	screens chan *screen
	answers chan string
	ended   chan struct{}
	err     error // the program's, once it has ended
}

func newFullScreen(ctx context.Context, o Options) *fullScreen {
	return &fullScreen{
		ctx: ctx, options: o, screens: make(chan *screen), answers: make(chan string, 1), ended: make(chan struct{}),
	}
}

func (f *fullScreen) ask(sc *screen) (string, error) {
	if f.program == nil {
		f.start(sc)
	} else {
		select {
		case f.screens <- sc:
		case <-f.ended:
		}
	}
	select {
	case answer := <-f.answers:
		return answer, nil
	case <-f.ctx.Done():
		// The view reads the spec, so it must have stopped before the interview changes that.
		f.stop()
	case <-f.ended:
	}
	return "", ErrCancelled
}

func (f *fullScreen) start(first *screen) {
	f.program = tea.NewProgram(newForm(first, newStyles(f.options.NoColor), f.exchange),
		tea.WithInput(f.options.In), tea.WithOutput(f.options.Out), tea.WithoutSignalHandler(), tea.WithFilter(assumeSize))
	go func() {
		defer close(f.ended)
		_, f.err = f.program.Run()
	}()
}

// exchange sends an answer and returns the next screen, or nil if there is none. It blocks the program until then, so that
// the next key goes to that screen.
func (f *fullScreen) exchange(answer string) *screen {
	f.answers <- answer
	return <-f.screens
}

func (f *fullScreen) stop() {
	if f.program == nil {
		return
	}
	close(f.screens)
	f.program.Quit()
	<-f.ended
	f.program = nil
}

func (f *fullScreen) close() error {
	f.stop()
	if f.err != nil && f.ctx.Err() == nil {
		return fmt.Errorf("using the terminal (--plain asks line by line): %w", f.err)
	}
	return nil
}

// assumeSize supplies a size for a terminal that reports none, as in some containers.
func assumeSize(_ tea.Model, msg tea.Msg) tea.Msg {
	if size, ok := msg.(tea.WindowSizeMsg); ok {
		return tea.WindowSizeMsg{Width: cmp.Or(size.Width, defaultWidth), Height: cmp.Or(size.Height, defaultHeight)}
	}
	return msg
}
