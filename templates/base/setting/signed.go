//resgen:optional

package setting

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The types of numeric feature flags. Unlike timeouts and limits, these may be zero or negative.
const (
	Integer Type = "integer" // a whole number
	Decimal Type = "decimal" // a number with or without a fraction
)

func init() {
	numberTypes[Integer] = numberType{signed(wholeUpTo(maxExact)), "a whole number"}
	numberTypes[Decimal] = numberType{signed(parseDecimal), "a number"}
}

// maxExact is the largest whole number that Value.Number, and any reader of JSON, holds exactly (RFC 8259, section 6).
const maxExact = 1<<53 - 1

// signed lets a parser's numbers have a minus sign.
func signed(parse parser) parser {
	return func(text string) (float64, error) {
		digits, negative := strings.CutPrefix(text, "-")
		number, err := unsigned(parse)(digits)
		if negative {
			number = -number
		}
		return number, err
	}
}

func parseDecimal(text string) (float64, error) {
	if !decimalNumber.MatchString(text) {
		return 0, errors.New("is not a number; write digits, with a point before any fraction")
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, fmt.Errorf("is too large: %w", errors.Unwrap(err))
	}
	return number, nil
}
