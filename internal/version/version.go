// Package version says which release a program was built from.
package version

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/pflag"
)

// stamp is set by the linker in a release. `go install` records the version in the build info instead.
var stamp string

// String is a version such as v1.2.3, or "(devel)".
func String() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(stamp, module, "(devel)")
}

// Flag adds --version, which prints the version and exits.
func Flag(flags *pflag.FlagSet, program string) {
	flags.BoolFunc("version", "Print the version and exit.", func(string) error {
		fmt.Println(program, "version", String())
		os.Exit(0)
		return nil
	})
}
