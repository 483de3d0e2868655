package explain_test

import (
	"regexp"
	"testing"

	"github.com/usc-scheduler/usc/internal/explain"
)

func FuzzAShellReadsAQuotedWordAsItIs(f *testing.F) {
	for _, seed := range []string{"pay", "", "it's", "a b", "$HOME", "a\n", `{"a":"\"*"}`, "~"} {
		f.Add(seed)
	}
	// The pieces that mean the same to every POSIX shell: quoted text, an escaped quote, and plain characters.
	piece := regexp.MustCompile(`'([^']*)'|\\(')|([\w%+,./:=@-])`)
	f.Fuzz(func(t *testing.T, word string) {
		quoted := explain.Quote(word)
		if quoted == "" || piece.ReplaceAllString(quoted, "") != "" || piece.ReplaceAllString(quoted, "$1$2$3") != word {
			t.Fatalf("%q became %s", word, quoted)
		}
	})
}
