package network

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"time"
)

// Proxy returns an HTTP proxy into the network, for plain requests and CONNECT.
// It answers 403 for an unknown address, and 502 for a known one that is down.
func (n *Network) Proxy() http.Handler {
	forward := &httputil.ReverseProxy{
		// Rewrite gets a query without the parameters that Go can't parse; a proxy must pass them on.
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: &http.Transport{
			DialContext:        func(ctx context.Context, _, addr string) (net.Conn, error) { return n.Dial(ctx, addr) },
			IdleConnTimeout:    10 * time.Second,
			DisableCompression: true,
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, err) },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			n.tunnel(w, r)
			return
		}
		forward.ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, err error) {
	code := http.StatusBadGateway
	if errors.Is(err, ErrUnknownAddress) {
		code = http.StatusForbidden
	}
	http.Error(w, err.Error(), code)
}

func (n *Network) tunnel(w http.ResponseWriter, r *http.Request) {
	server, err := n.Dial(r.Context(), r.URL.Host)
	if err != nil {
		refuse(w, err)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		refuse(w, err)
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, buffered.Reader)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// Through returns a dialer that reaches the network from another process, by the proxy at a loopback address.
func Through(proxy string) func(ctx context.Context, addr string) (net.Conn, error) {
	return func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", proxy)
		if err != nil {
			return nil, err
		}
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", addr)
		reader := bufio.NewReader(conn)
		response, err := http.ReadResponse(reader, nil) // The body is the tunnel.
		if err == nil && response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		if err != nil {
			_ = conn.Close()
			return nil, fmt.Errorf("connecting to %s through the sandbox's proxy: %w", addr, err)
		}
		return &bufferedConn{Conn: conn, reader: reader}, nil
	}
}

// bufferedConn keeps what a gRPC server sent right behind the proxy's answer.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
