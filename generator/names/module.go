package names

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/module"
)

// goRoots are the first path elements that the go command reserves for itself or for the standard library.
var goRoots = strings.Fields(`C all cmd go main std tool toolchain work vendor internal testdata
	archive arena bufio builtin bytes cmp compress container context crypto database debug embed encoding errors expvar flag fmt
	hash html image index io iter log maps math mime net os path plugin reflect regexp runtime simd slices sort strconv strings
	structs sync syscall testing text time unicode unique unsafe uuid weak`)

// CheckModule rejects a module path that the go command can't build.
func CheckModule(path string) error {
	const remedy = "give --module a path such as example.com/team/service"
	root, _, _ := strings.Cut(path, "/")
	check := module.CheckImportPath // a module that is never fetched needs no domain
	if strings.Contains(root, ".") {
		check = module.CheckPath
	}
	if err := check(path); err != nil {
		return fmt.Errorf("%q is not a module path (%w); %s", path, errors.Unwrap(err), remedy)
	}
	if slices.Contains(goRoots, root) || slices.Contains(strings.Split(path, "/"), "vendor") {
		return fmt.Errorf("%q is a path that Go keeps for itself; %s", path, remedy)
	}
	return nil
}
