package fakeservicebus

import (
	"encoding/binary"
	"fmt"
	"io"
)

// This file implements enough of AMQP 1.0's type system (part 1 of the standard) and framing (part 2) for performatives, the
// protocol's control frames. Messages are encoded by go-amqp.

// composite is a described list, such as a performative.
type composite struct {
	code   uint64
	fields []any
}

type (
	symbol string
	// opaque is a value that the fake doesn't need to decode.
	opaque []byte
	// symbolMap and described are only encoded, never decoded.
	symbolMap map[symbol]any
	described struct {
		code  uint64
		value any
	}
)

const (
	codeOpen, codeBegin, codeAttach, codeFlow, codeTransfer = 0x10, 0x11, 0x12, 0x13, 0x14
	codeDisposition, codeDetach, codeEnd, codeClose         = 0x15, 0x16, 0x17, 0x18
	codeError                                               = 0x1d
	codeAccepted, codeRejected, codeReleased, codeModified  = 0x24, 0x25, 0x26, 0x27
	codeSource, codeTarget                                  = 0x28, 0x29
	codeMechanisms, codeOutcome                             = 0x40, 0x44

	frameAMQP, frameSASL = 0, 1
	frameHeaderSize      = 8
	maxFrameSize         = 1 << 16
)

func list(code uint64, fields ...any) composite { return composite{code, fields} }

// field returns the zero value for a field that is absent or null.
func field[T any](c composite, index int) (value T) {
	if index < len(c.fields) {
		value, _ = c.fields[index].(T)
	}
	return value
}

func appendValue(to []byte, value any) []byte {
	sized := func(constructor byte, data []byte) []byte {
		return append(binary.BigEndian.AppendUint32(append(to, constructor), uint32(len(data))), data...)
	}
	switch value := value.(type) {
	case nil:
		return append(to, 0x40)
	case bool:
		if value {
			return append(to, 0x41)
		}
		return append(to, 0x42)
	case uint8:
		return append(to, 0x50, value)
	case uint16:
		return binary.BigEndian.AppendUint16(append(to, 0x60), value)
	case uint32:
		return binary.BigEndian.AppendUint32(append(to, 0x70), value)
	case uint64:
		return binary.BigEndian.AppendUint64(append(to, 0x80), value)
	case int64:
		return binary.BigEndian.AppendUint64(append(to, 0x81), uint64(value))
	case described:
		return appendValue(appendValue(append(to, 0x00), value.code), value.value)
	case symbolMap:
		if value == nil {
			return appendValue(to, nil)
		}
		items := binary.BigEndian.AppendUint32(nil, uint32(2*len(value)))
		for key, item := range value {
			items = appendValue(appendValue(items, key), item)
		}
		return sized(0xd1, items)
	case []byte:
		return sized(0xb0, value)
	case string:
		return sized(0xb1, []byte(value))
	case symbol:
		return sized(0xb3, []byte(value))
	case composite:
		items := binary.BigEndian.AppendUint32(nil, uint32(len(value.fields)))
		for _, item := range value.fields {
			items = appendValue(items, item)
		}
		to = append(to, 0x00, 0x53, byte(value.code))
		return sized(0xd0, items)
	default:
		panic(fmt.Sprintf("can't encode a %T", value))
	}
}

// readValue decodes one value, and panics if data is truncated. Strings and symbols are both returned as strings. Map entries with
// any other type of key are dropped.
func readValue(data []byte) (value any, rest []byte) {
	constructor := data[0]
	if constructor == 0x00 {
		descriptor, rest := readValue(data[1:])
		inner, rest := readValue(rest)
		code, _ := descriptor.(uint64)
		fields, isList := inner.([]any)
		if !isList { // as in a filter
			fields = []any{inner}
		}
		return composite{code, fields}, rest
	}

	// The constructor's upper half gives the width of the value, or of its size (section 1.2).
	width := [16]int{0x5: 1, 0x6: 2, 0x7: 4, 0x8: 8, 0x9: 16, 0xa: 1, 0xb: 4, 0xc: 1, 0xd: 4, 0xe: 1, 0xf: 4}[constructor>>4]
	body, rest := data[1:1+width], data[1+width:]
	var number uint64
	for _, b := range body {
		number = number<<8 | uint64(b)
	}
	if constructor >= 0xa0 {
		body, rest = rest[:number], rest[number:]
	}

	switch constructor {
	case 0x40:
		return nil, rest
	case 0x41, 0x42, 0x56:
		return constructor == 0x41 || number == 1, rest
	case 0x50:
		return uint8(number), rest
	case 0x43, 0x52, 0x70:
		return uint32(number), rest
	case 0x44, 0x53, 0x80:
		return number, rest
	case 0xa1, 0xb1, 0xa3, 0xb3:
		return string(body), rest
	case 0x45, 0xc0, 0xd0:
		return readItems(body[width:]), rest
	case 0xc1, 0xd1:
		items, entries := readItems(body[width:]), map[string]any{}
		for i := 0; i+1 < len(items); i += 2 {
			if key, ok := items[i].(string); ok {
				entries[key] = items[i+1]
			}
		}
		return entries, rest
	default:
		return opaque(body), rest
	}
}

func readItems(data []byte) (items []any) {
	for len(data) > 0 {
		var item any
		item, data = readValue(data)
		items = append(items, item)
	}
	return items
}

type frame struct {
	channel uint16
	body    composite // zero in a heartbeat
	payload []byte
}

func readFrame(from io.Reader) (f frame, err error) {
	header := make([]byte, frameHeaderSize)
	if _, err := io.ReadFull(from, header); err != nil {
		return f, err
	}
	size := binary.BigEndian.Uint32(header)
	if size < frameHeaderSize || size > maxFrameSize {
		return f, fmt.Errorf("a frame of %d bytes", size)
	}
	data := make([]byte, size-frameHeaderSize)
	if _, err := io.ReadFull(from, data); err != nil || len(data) == 0 {
		return f, err
	}
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("a malformed frame: %v", value)
		}
	}()
	body, payload := readValue(data)
	return frame{channel: binary.BigEndian.Uint16(header[6:]), body: body.(composite), payload: payload}, nil
}

func encodeFrame(kind byte, channel uint16, body []byte) []byte {
	const dataOffset = frameHeaderSize / 4
	header := append(binary.BigEndian.AppendUint32(nil, uint32(frameHeaderSize+len(body))), dataOffset, kind)
	return append(binary.BigEndian.AppendUint16(header, channel), body...)
}
