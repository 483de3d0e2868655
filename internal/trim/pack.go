package trim

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/json"
	"io"
	"sync"

	"k8s.io/utils/lru"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

var (
	// One release's candidate is the next one's stable, and a service's releases are listed together.
	packed      = lru.New(64)
	compressors = sync.Pool{New: func() any { //nolint:forbidigo // sync's signature
		writer, _ := flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
		return writer
	}}
)

// release packs the templates of a finished release, which are seldom read again. A refused one's explain the refusal.
func release(r *v1alpha1.GrayRelease) {
	metadata(&r.ObjectMeta, nil)
	if r.Status.Stage != v1alpha1.StageDone || r.Status.Phase == v1alpha1.PhaseRefused {
		return
	}
	for _, revision := range []*v1alpha1.Revision{r.Spec.Stable, &r.Spec.Candidate} {
		if revision != nil && revision.Template != nil && !isPacked(revision.Template.Raw) {
			revision.Template.Raw = pack(revision.Template.Raw)
		}
	}
}

// pack turns a JSON object into a JSON string that holds it compressed.
func pack(raw []byte) []byte {
	key := sha256.Sum256(raw)
	if known, ok := packed.Get(key); ok {
		return known.([]byte)
	}
	var compressed bytes.Buffer
	writer := compressors.Get().(*flate.Writer)
	defer compressors.Put(writer)
	// Writes to memory don't fail, and bytes always encode.
	writer.Reset(&compressed)
	_, _ = writer.Write(raw)
	_ = writer.Close()
	text, _ := json.Marshal(compressed.Bytes())
	if len(text) <= maxPart {
		packed.Add(key, text)
	}
	return text
}

// isPacked can't be true of a stored template, which the API server requires to be an object.
func isPacked(raw []byte) bool { return bytes.HasPrefix(raw, []byte(`"`)) }

// Unpack returns the JSON of a revision's template, whether it comes from the cache or not.
func Unpack(raw []byte) []byte {
	var compressed []byte
	if !isPacked(raw) || json.Unmarshal(raw, &compressed) != nil {
		return raw
	}
	whole, _ := io.ReadAll(flate.NewReader(bytes.NewReader(compressed))) // What is cut short doesn't decode.
	return whole
}
