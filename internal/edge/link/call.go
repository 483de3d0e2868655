package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/usc-scheduler/usc/internal/edge/wire"
)

// gRPC puts a flag for compression and a length before each message.
const prefixBytes = 5

// call is the feed's gRPC call, made with net/http. grpc-go's client would wait a round trip for the
// server's HTTP/2 settings before it sent anything, and adds megabytes to the process.
type call struct {
	transport *http.Transport
	reports   *io.PipeWriter
	response  *http.Response
}

// dial sends the first report together with the end of the TLS handshake.
func dial(ctx context.Context, address string, config *tls.Config, timeout time.Duration, first *wire.Report) (*call, error) {
	opening, err := frame(first)
	if err != nil {
		return nil, err
	}
	rest, reports := io.Pipe()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+"/"+wire.Service+"/"+wire.Method, struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(opening), rest), rest})
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {"usc-slim"}}
	context.AfterFunc(ctx, func() { _ = reports.Close() })

	c := &call{reports: reports, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: timeout / 2, KeepAlive: -1}).DialContext,
		TLSClientConfig:     config.Clone(),
		TLSHandshakeTimeout: timeout / 2,
		DisableCompression:  true,
		DisableKeepAlives:   true,
		Protocols:           &http.Protocols{},
		// A link that only swallows packets is found by an unanswered ping.
		HTTP2: &http.HTTP2Config{SendPingTimeout: timeout * 3 / 5, PingTimeout: timeout * 2 / 5, MaxReceiveBufferPerStream: 256 << 10},
	}}
	c.transport.Protocols.SetHTTP2(true)
	if c.response, err = c.transport.RoundTrip(request); err != nil {
		_ = reports.Close()
		return nil, err
	}
	return c, nil
}

func (c *call) close() {
	_ = c.reports.Close()
	_ = c.response.Body.Close()
	c.transport.CloseIdleConnections()
}

func (c *call) send(report *wire.Report) error {
	framed, err := frame(report)
	if err == nil {
		_, err = c.reports.Write(framed)
	}
	return err
}

func (c *call) receive() (*wire.Update, error) {
	update, err := readUpdate(c.response.Body)
	if !errors.Is(err, io.EOF) {
		return update, err
	}
	// A call that fails before its first message has its status in the headers.
	message, _ := url.PathUnescape(c.response.Trailer.Get("Grpc-Message") + c.response.Header.Get("Grpc-Message"))
	return nil, fmt.Errorf("the centre ended the stream: %s", message)
}

func frame(report *wire.Report) ([]byte, error) {
	prefix := binary.BigEndian.AppendUint32([]byte{0}, uint32(proto.Size(report)))
	return proto.MarshalOptions{}.MarshalAppend(prefix, report)
}

func readUpdate(stream io.Reader) (*wire.Update, error) {
	var prefix [prefixBytes]byte
	if _, err := io.ReadFull(stream, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[1:])
	if prefix[0] != 0 || size > wire.MaxUpdateBytes {
		return nil, fmt.Errorf("the answer isn't an uncompressed gRPC message of at most %d bytes", wire.MaxUpdateBytes)
	}
	message := make([]byte, size)
	if _, err := io.ReadFull(stream, message); err != nil {
		return nil, err
	}
	update := &wire.Update{}
	if err := proto.Unmarshal(message, update); err != nil {
		return nil, err
	}
	return update, update.Inflate()
}
