package feed

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/usc-scheduler/usc/internal/edge/identity"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

// A first report of this size lists 130,000 contexts.
const maxReportBytes = 1 << 20

var errTakenOver = status.Error(codes.Aborted, "another connection of this site took over")

// Serve answers sites until ctx ends. certificates returns those that sites may have pinned.
func (f *Feed) Serve(ctx context.Context, listener net.Listener, certificates func() []tls.Certificate) error {
	server := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(f.tlsConfig(certificates))),
		grpc.ConnectionTimeout(20*time.Second),
		grpc.MaxConcurrentStreams(1),
		grpc.MaxRecvMsgSize(maxReportBytes),
		// TLS has buffers of its own, and this one would be kept for each site.
		grpc.ReadBufferSize(0),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * f.options.Heartbeat, Timeout: 15 * time.Second, MaxConnectionIdle: 20 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 100 * time.Millisecond}),
	)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: wire.Service, Streams: []grpc.StreamDesc{{
		StreamName: wire.Method, ServerStreams: true, ClientStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) error { return f.sync(stream) }, //nolint:forbidigo // gRPC's signature.
	}}}, nil)
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func (f *Feed) tlsConfig(certificates func() []tls.Certificate) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			for _, certificate := range certificates() {
				if certificate.Leaf.Subject.CommonName == hello.ServerName {
					return &certificate, nil
				}
			}
			return nil, nil // The client is told that the name is unknown.
		},
		// The handshake proves that the client has the certificate's key, and its EdgeSite vouches for the certificate.
		ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			f.mu.Lock()
			defer f.mu.Unlock()
			_, err := f.authorize(callerOf(state.PeerCertificates[0]))
			return err
		},
	}
}

func callerOf(certificate *x509.Certificate) caller {
	return caller{site: certificate.Subject.CommonName, fingerprint: identity.Fingerprint(certificate.Raw)}
}

// sync is one site's stream. It returns without waiting for a send that a stuck site blocks.
func (f *Feed) sync(stream grpc.ServerStream) error {
	remote, _ := peer.FromContext(stream.Context())
	who := callerOf(remote.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0])
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)

	s, err := f.greet(ctx, stream, who, cancel)
	if err != nil {
		return err
	}
	go func() { cancel(s.send(ctx, stream)) }()
	go func() { cancel(s.receive(stream)) }()
	<-ctx.Done()

	cause := context.Cause(ctx)
	if code := status.Code(cause); errors.Is(cause, context.Canceled) || code == codes.Canceled || code == codes.Unknown {
		cause = status.Error(codes.Unavailable, "the link dropped")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	s.end(cause)
	return cause
}

// greet opens a session once the site has said what it holds, and this replica is known to be current.
func (f *Feed) greet(ctx context.Context, stream grpc.ServerStream, who caller, cancel context.CancelCauseFunc) (*session, error) {
	leave, err := f.knock(who, cancel)
	if err != nil {
		return nil, err
	}
	defer leave()
	first := make(chan *wire.Report, 1)
	go func() {
		if report, err := readReport(stream); err != nil {
			cancel(err)
		} else {
			first <- report
		}
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case report := <-first:
		if err := f.options.AwaitFresh(ctx); err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		return f.open(who, report.Held, cancel)
	}
}

// knock lets only a site's latest stream wait for a session. It checks the credentials again, as a
// connection can outlive them and start stream after stream.
func (f *Feed) knock(who caller, cancel context.CancelCauseFunc) (leave func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.authorize(who); err != nil {
		return nil, err
	}
	if earlier := f.knocking[who.site]; earlier != nil {
		(*earlier)(errTakenOver)
	}
	f.knocking[who.site] = &cancel
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.knocking[who.site] == &cancel {
			delete(f.knocking, who.site)
		}
	}, nil
}
