//resgen:optional

package service

import (
	"flag"

	"github.com/resgen/resgen/templates/base/cmdline"
)

// ParseFlags parses flags before and after the positional arguments, and returns those arguments. It prints nothing.
func ParseFlags(flags *flag.FlagSet, args []string) (positional []string, err error) {
	return cmdline.ParseFlags(flags, args)
}
