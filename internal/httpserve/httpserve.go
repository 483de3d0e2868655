// Package httpserve runs the side ports of USC's programs, such as those for metrics and profiles.
package httpserve

import (
	"context"
	"net"
	"net/http"
	"time"
)

// Start serves in the background until ctx ends. An empty address serves nothing.
func Start(ctx context.Context, address string, handler http.Handler) error {
	if address == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	// pprof adds a profile's own duration to the write timeout.
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // It ends only when closed.
	return nil
}
