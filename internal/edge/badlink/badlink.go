// Package badlink is a TCP proxy on loopback that delays, stalls and cuts, for tests and benchmarks.
// It doesn't limit bandwidth or lose packets.
package badlink

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link is a proxy to one target at a time.
type Link struct {
	listener  net.Listener
	roundTrip time.Duration
	received  atomic.Int64

	mu     sync.Mutex
	target string
	// open ends when the link is cut.
	open context.Context
	cut  context.CancelFunc
	// flowing is closed unless the link is stalled.
	flowing chan struct{}
	dials   []time.Time
}

// New listens until Close.
func New(target string, roundTrip time.Duration) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, roundTrip: roundTrip, target: target, flowing: make(chan struct{})}
	l.Heal()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(client)
		}
	}()
	return l, nil
}

// Addr is where clients dial.
func (l *Link) Addr() string { return l.listener.Addr().String() }

// Close cuts the link for good.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.Cut()
}

// Cut closes every connection, and each new one, until Heal.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut()
}

// Stall passes nothing on until Heal, not even that one end has closed.
func (l *Link) Stall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isFlowing() {
		l.flowing = make(chan struct{})
	}
}

// Heal ends a cut or a stall, and starts Dials and Received afresh.
func (l *Link) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil || l.open.Err() != nil {
		l.open, l.cut = context.WithCancel(context.Background())
	}
	if !l.isFlowing() {
		close(l.flowing)
	}
	l.dials = nil
	l.received.Store(0)
}

// Point sends new connections to another target.
func (l *Link) Point(target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.target = target
}

// Dials returns when clients dialled.
func (l *Link) Dials() []time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dials
}

// Received counts the bytes that clients got.
func (l *Link) Received() int64 { return l.received.Load() }

func (l *Link) isFlowing() bool {
	select {
	case <-l.flowing:
		return true
	default:
		return false
	}
}

func (l *Link) carry(client net.Conn) {
	defer client.Close()
	l.mu.Lock()
	dialled, open, target := time.Now(), l.open, l.target
	l.dials = append(l.dials, dialled)
	l.mu.Unlock()

	ctx, cancel := context.WithCancel(open)
	defer cancel()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	// On a real link, the client could send nothing until TCP's handshake had taken a round trip.
	go l.pass(ctx, cancel, client, server, dialled.Add(l.roundTrip), new(atomic.Int64))
	go l.pass(ctx, cancel, server, client, dialled, &l.received)
	<-ctx.Done()
}

type packet struct {
	data    []byte
	arrival time.Time
}

// pass carries one direction. Once its queue is full it stops reading, so the sender feels a stall.
func (l *Link) pass(ctx context.Context, done func(), from, to net.Conn, notBefore time.Time, count *atomic.Int64) {
	defer done()
	queue := make(chan packet, 64)
	go func() {
		defer close(queue)
		for buffer := make([]byte, 8<<10); ; {
			n, err := from.Read(buffer)
			departure := time.Now().Add(max(0, time.Until(notBefore)))
			select {
			case queue <- packet{append([]byte(nil), buffer[:n]...), departure.Add(l.roundTrip / 2)}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	for p := range queue {
		time.Sleep(time.Until(p.arrival))
		l.mu.Lock()
		flowing := l.flowing
		l.mu.Unlock()
		select {
		case <-flowing:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
		count.Add(int64(len(p.data)))
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
