// Package profiling serves pprof and runtime traces, alike in every program.
package profiling

import (
	"context"
	"fmt"
	"net/http"
	"net/http/pprof"

	"github.com/spf13/pflag"

	"github.com/usc-scheduler/usc/internal/httpserve"
)

// Flag adds --pprof-bind-address.
func Flag(flags *pflag.FlagSet) *string {
	return flags.String("pprof-bind-address", "", "Where to serve /debug/pprof/ to anyone who can connect, such as 127.0.0.1:6060. Off by default.")
}

// Start serves in the background until ctx ends. It does nothing if address is empty.
func Start(ctx context.Context, address string) error {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	if err := httpserve.Start(ctx, address, mux); err != nil {
		return fmt.Errorf("--pprof-bind-address: %w", err)
	}
	return nil
}
