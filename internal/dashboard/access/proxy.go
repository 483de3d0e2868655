package access

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Proxy shows the dashboard to a browser on this machine, as the client's user.
type Proxy struct {
	listener net.Listener
	forward  *httputil.ReverseProxy
	// token keeps out this machine's other users and web pages. It is in the path, as cookies are shared between ports.
	token string
}

// Listen checks that the dashboard answers, and opens a loopback port for it; 0 takes a free one.
func (c *Client) Listen(ctx context.Context, port int) (*Proxy, error) {
	if _, err := Get[struct{}](ctx, c, "session", nil); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	return &Proxy{listener: listener, token: rand.Text(), forward: &httputil.ReverseProxy{
		Rewrite:   func(*httputil.ProxyRequest) {},
		Transport: c.transport,
		ErrorLog:  log.New(io.Discard, "", 0), // The page shows what went wrong.
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			Refuse(w, apierrors.NewServiceUnavailable(err.Error()).ErrStatus)
		},
	}}, nil
}

// URL is the overview's address. Whoever on this machine has it sees what the user sees.
func (p *Proxy) URL() string { return fmt.Sprintf("http://%s/%s/", p.listener.Addr(), p.token) }

// ContextURL is the address of a context's page.
func (p *Proxy) ContextURL(namespace, name string) string {
	return p.URL() + "#/context/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}

// TraceURL is the address of a trace's waterfall.
func (p *Proxy) TraceURL(id string) string { return p.URL() + "#/trace/" + url.PathEscape(id) }

// Serve answers until ctx ends, and then closes the port.
func (p *Proxy) Serve(ctx context.Context) error {
	server := &http.Server{Handler: p, ReadHeaderTimeout: answerTimeout}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(p.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A page whose own name has been pointed at 127.0.0.1 sends that name. The port may be a tunnel's.
	host := (&url.URL{Host: r.Host}).Hostname()
	token, _, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case host != "127.0.0.1" && host != "localhost":
		http.Error(w, "The dashboard answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(token), []byte(p.token)) != 1:
		http.Error(w, "Open the whole address that was printed when this dashboard was started.", http.StatusForbidden)
	case r.Method != http.MethodGet:
		http.Error(w, "The dashboard is read-only.", http.StatusMethodNotAllowed)
	case !slash:
		http.Redirect(w, r, "/"+p.token+"/", http.StatusFound)
	default:
		http.StripPrefix("/"+p.token, p.forward).ServeHTTP(w, r)
	}
}
