package grpcclient

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// safety says whether a method has been declared safe to repeat. Each level also allows what the lower levels allow.
type safety int

const (
	undeclared safety = iota
	idempotent        // may be retried
	read              // may be retried, hedged and served from the stale cache
)

// methods holds the safety levels declared in resgen.yaml, keyed by package.Service/Method or package.Service/*.
type methods map[string]safety

func declaredMethods(spec Spec) methods {
	m := methods{}
	add := func(list string, level safety) {
		for _, name := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }) {
			m[strings.TrimPrefix(name, "/")] = level
		}
	}
	add(spec.ReadMethods, read)
	add(spec.IdempotentMethods, idempotent) // the weaker declaration wins if a method has both
	return m
}

// of returns the safety of a method, which is named as gRPC names it: /package.Service/Method.
func (m methods) of(method string) safety {
	method = strings.TrimPrefix(method, "/")
	service, name, _ := strings.Cut(method, "/")
	if level, found := m[method]; found {
		return level
	}
	if level := fromProto(service + "." + name); level != undeclared {
		return level
	}
	return m[service+"/*"]
}

func fromProto(fullName string) safety {
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(fullName))
	if err != nil {
		return undeclared
	}
	options, _ := descriptor.Options().(*descriptorpb.MethodOptions)
	switch options.GetIdempotencyLevel() {
	case descriptorpb.MethodOptions_NO_SIDE_EFFECTS:
		return read
	case descriptorpb.MethodOptions_IDEMPOTENT:
		return idempotent
	default:
		return undeclared
	}
}
