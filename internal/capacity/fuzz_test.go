package capacity

import (
	"math/big"
	"strings"
	"testing"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func FuzzAnyOverrideGivesItsOwnScoreOrTheDefault(f *testing.F) {
	for _, seed := range []string{"150", " 7\n", "+010", "0", "10001", "4294967346", "1.5", "1e3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := int64(DefaultScore)
		if exact, ok := new(big.Int).SetString(strings.TrimSpace(text), 10); ok && exact.Sign() > 0 && exact.Cmp(big.NewInt(maxScore)) <= 0 {
			want = exact.Int64()
		}
		if got := (Scorer{}).Score(map[string]string{v1alpha1.AnnotationScoreOverride: text}, nil); int64(got) != want {
			t.Fatalf("%q gives %d, want %d", text, got, want)
		}
	})
}
