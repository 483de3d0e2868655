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

	first := &wire.Report{}
	if err := stream.RecvMsg(first); err != nil {
		return err
	}
	if err := f.options.AwaitFresh(ctx); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	s, err := f.open(who, first.Held, cancel)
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
