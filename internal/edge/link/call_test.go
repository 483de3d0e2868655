package link

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/usc-scheduler/usc/internal/edge/wire"
)

func framed(t testing.TB, update *wire.Update) []byte {
	if err := update.Deflate(); err != nil {
		t.Fatal(err)
	}
	message, _ := proto.Marshal(update)
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

func TestALargeUpdateTravelsCompressed(t *testing.T) {
	want := &wire.Update{Sequence: 3, Current: true, Put: [][]byte{bytes.Repeat([]byte("rule"), 10_000)}, Drop: []uint64{7}}
	sent := framed(t, proto.CloneOf(want))
	if got, err := readUpdate(bytes.NewReader(sent)); err != nil || !proto.Equal(got, want) || len(sent) > 1000 {
		t.Errorf("%d bytes gave another update, or %v", len(sent), err)
	}
}

func TestAnOversizedUpdateIsRefused(t *testing.T) {
	for _, sent := range [][]byte{{0, 0xff, 0xff, 0xff, 0xff}, framed(t, &wire.Update{Put: [][]byte{make([]byte, wire.MaxUpdateBytes)}})} {
		if _, err := readUpdate(bytes.NewReader(sent)); err == nil || !strings.Contains(err.Error(), "8388608 bytes") {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzAnUpdateCutShortIsNeverRead(f *testing.F) {
	f.Add(framed(f, &wire.Update{Sequence: 1, Put: [][]byte{make([]byte, 5000)}}))
	f.Add(framed(f, &wire.Update{Current: true, Drop: []uint64{1}}))
	f.Add([]byte("HTTP/1.1 200 OK"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		stream := bytes.NewReader(sent)
		if _, err := readUpdate(stream); err != nil {
			return
		}
		if update, err := readUpdate(bytes.NewReader(sent[:len(sent)-stream.Len()-1])); err == nil {
			t.Errorf("read %v", update)
		}
	})
}
