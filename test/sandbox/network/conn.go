package network

import (
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc/test/bufconn"
)

const connBuffer = 32 << 10

// Connect returns a new in-memory connection to a server, so that thousands of pods need no sockets.
// The listener given to serve yields that one connection and then closes.
func Connect(serve func(net.Listener) error) net.Conn {
	listener := bufconn.Listen(connBuffer)
	go func() {
		conn, _ := listener.Accept()
		only := &oneConn{Listener: listener, conn: conn}
		_ = serve(only)
		if only.conn != nil { // The server has stopped.
			_ = conn.Close()
		}
	}()
	conn, _ := listener.Dial() // Only a closed listener fails, and nobody can close this one before it accepts.
	return conn
}

// ConnectHTTP returns a new in-memory connection to a handler.
func ConnectHTTP(handler http.Handler) net.Conn { return Connect(httpServer(handler).Serve) }

func httpServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
}

type oneConn struct {
	net.Listener
	conn net.Conn
}

func (l *oneConn) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

// Close leaves the connection to its server.
func (l *oneConn) Close() error { return nil }
