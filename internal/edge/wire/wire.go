// Package wire holds the messages between the centre and its edge sites. It doesn't import grpc-go,
// so that usc-slim needn't.
package wire

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/usc-scheduler/usc/internal/tracing"
)

// The names of the one call.
const (
	Service = "usc.edge.v1.Feed"
	Method  = "Sync"
)

// MaxUpdateBytes holds the largest context that etcd can, with its profile and unit map.
const MaxUpdateBytes = 8 << 20

// Below this, an update fits TCP's first flight of packets as it is.
const deflateAbove = 4 << 10

var deflaters = sync.Pool{New: func() any { //nolint:forbidigo // sync.Pool's signature.
	writer, _ := flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
	return writer
}}

// Deflate compresses a large update's changes, which repeat each other, to save a slow link round trips.
func (u *Update) Deflate() error {
	changes := &Update{Put: u.Put, Drop: u.Drop}
	if proto.Size(changes) <= deflateAbove {
		return nil
	}
	plain, err := proto.Marshal(changes)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	writer := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(writer)
	writer.Reset(&packed)
	_, err = writer.Write(plain)
	err = errors.Join(err, writer.Close())
	u.Put, u.Drop, u.Deflated = nil, nil, packed.Bytes()
	return err
}

// Inflate undoes Deflate.
func (u *Update) Inflate() error {
	if len(u.Deflated) == 0 {
		return nil
	}
	plain, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(u.Deflated)), MaxUpdateBytes+1))
	if err != nil {
		return fmt.Errorf("inflating an update: %w", err)
	}
	if len(plain) > MaxUpdateBytes {
		return fmt.Errorf("an update inflates to more than %d bytes", MaxUpdateBytes)
	}
	u.Deflated = nil
	return proto.UnmarshalOptions{Merge: true}.Unmarshal(plain, u)
}

// Trace returns a decision's trace. Both ends derive it, so a site can't write into another's trace.
func (d *Decision) Trace(site string) tracing.Parent { return tracing.Derive("edge", site, d.Key) }
