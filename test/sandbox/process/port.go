package process

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Ports come from below the ephemeral range of Linux and macOS, so that no outgoing connection
// takes one while its program is starting or restarting.
const firstPort, portCount = 16000, 16000

var handedOut sync.Map

// FreeAddr returns a loopback address on which nothing listens, and never the same one twice.
func FreeAddr() (string, error) {
	for range 1000 {
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(portCount)))
		if _, taken := handedOut.LoadOrStore(addr, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", errors.New("found no free loopback port")
}

// Port is the port of an address from FreeAddr.
func Port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}
