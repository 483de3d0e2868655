package main

import (
	"context"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// linger returns a context that ends a while after stopping. Calls keep coming until every node's
// proxy has heard that this replica is going, and admission fails closed.
func linger(stopping context.Context, delay time.Duration) context.Context {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stopping))
	context.AfterFunc(stopping, func() { time.AfterFunc(delay, cancel) })
	return ctx
}

// drainingServer ends each connection with its next answer once the replica is stopping. The API server
// would otherwise use it to the last moment, and it doesn't repeat a call that a closing connection loses.
type drainingServer struct {
	webhook.Server
	stopping context.Context
}

func (s drainingServer) Register(path string, hook http.Handler) {
	s.Server.Register(path, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if s.stopping.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		hook.ServeHTTP(w, request)
	}))
}
