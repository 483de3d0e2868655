// Package profiling serves pprof and runtime traces, alike in every program.
package profiling

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/spf13/pflag"
)

// Flag adds --pprof-bind-address.
func Flag(flags *pflag.FlagSet) *string {
	return flags.String("pprof-bind-address", "", "Where to serve /debug/pprof/ to anyone who can connect, such as 127.0.0.1:6060. Off by default.")
}

// Start serves in the background until ctx ends. It does nothing if address is empty.
func Start(ctx context.Context, address string) error {
	if address == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--pprof-bind-address: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return nil
}
