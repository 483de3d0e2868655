package feed_test

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/usc-scheduler/usc/internal/edge/identity"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

// connect gives a site a stock gRPC client, which sends whatever the test likes.
func (s *site) connect(r *replica) *grpc.ClientConn {
	config := must(identity.Parse(*s.credentials.Load())).TLS
	conn := must(grpc.NewClient("passthrough:///"+r.address, grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(config))))
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// call sends reports on a new stream, and returns the code that ends it.
func call(ctx context.Context, conn *grpc.ClientConn, reports ...*wire.Report) codes.Code {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, "/"+wire.Service+"/"+wire.Method)
	if err != nil {
		return status.Code(err)
	}
	for _, report := range reports {
		_ = stream.SendMsg(report) // RecvMsg says why.
	}
	for err == nil {
		err = stream.RecvMsg(&wire.Update{})
	}
	return status.Code(err)
}

// It isn't parallel, as it counts the whole process's allocations.
func TestTooManyDecisionsAreRefusedBeforeTheyAreDecoded(t *testing.T) {
	const decisions = 400_000
	r := newReplica(t, time.Minute)
	conn, flood := newSite(t, "a", r).connect(r), &wire.Report{Decisions: slices.Repeat([]*wire.Decision{{}}, decisions)}
	for _, reports := range [][]*wire.Report{{flood}, {{}, flood}} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		code := call(t.Context(), conn, reports...)
		runtime.ReadMemStats(&after)
		if objects := after.Mallocs - before.Mallocs; code != codes.InvalidArgument || objects > decisions/2 {
			t.Errorf("report %d got %s, after %d allocations", len(reports), code, objects)
		}
	}
}

func TestOnlyOneStreamOfASiteWaitsForItsFirstReport(t *testing.T) {
	t.Parallel()
	r := newReplica(t, time.Minute)
	s, ended := newSite(t, "a", r), make(chan codes.Code, 3)
	for range cap(ended) {
		conn := s.connect(r)
		go func() { ended <- call(t.Context(), conn) }()
	}
	for range cap(ended) - 1 {
		if code := <-ended; code != codes.Aborted {
			t.Errorf("a silent stream got %s", code)
		}
	}
}

func TestAConnectionThatOutlivesItsCredentialsGetsNoStream(t *testing.T) {
	t.Parallel()
	r := newReplica(t, time.Minute)
	conn := newSite(t, "a", r).connect(r)
	r.stale.Store(true)
	if code := call(t.Context(), conn, &wire.Report{}); code != codes.Unavailable {
		t.Fatalf("before the revocation it got %s", code)
	}
	r.DeleteSite("a")
	if code := call(t.Context(), conn); code != codes.PermissionDenied {
		t.Errorf("it got %s", code)
	}
}
