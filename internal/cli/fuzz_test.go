package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func FuzzManifestsAreRefusedOrEachPlannedOnceInANamespace(f *testing.F) {
	const pay = "apiVersion: usc.io/v1alpha1\nkind: SchedulingContext\nmetadata: {name: pay}\n"
	for _, seed := range []string{
		pay, pay + "---\n" + pay, "\ufeff# pay\r\n---\r\n" + pay + "---\n", `{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"Service","metadata":{"name":"pay"}}]}`,
		"{apiVersion: usc.io/v1alpha1, kind: UnitMap, metadata: {name: m, namespace: shop}}", "{apiVersion: v1, kind: Service, metadata: {name: 5}}", "- a",
	} {
		f.Add(seed)
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		f.Fatal(err)
	}
	a := &app{flags: genericclioptions.NewConfigFlags(false), client: fake.NewClientBuilder().WithScheme(scheme).Build(), namespace: "shop"}
	f.Fuzz(func(t *testing.T, text string) {
		a.In = strings.NewReader(text)
		objects, err := a.readManifests(applyOptions{files: []string{"-"}})
		if (err == nil) == (len(objects) == 0) {
			t.Fatalf("got %v, %v", objects, err)
		}
		seen := map[string]bool{}
		for _, p := range slices.DeleteFunc(objects, func(p *planned) bool { return p.Result == "skipped" }) {
			id := fmt.Sprintf("%s in %q", p, p.Namespace)
			if seen[id] || p.Name == "" || (p.Namespace == "") != slices.Contains(clusterScoped, p.Kind) || p.manifest.GetNamespace() != p.Namespace || !scheme.Recognizes(p.manifest.GroupVersionKind()) {
				t.Fatalf("would plan %s as %v", id, p.manifest)
			}
			seen[id] = true
		}
	})
}

func FuzzNoTextReachesTheTerminalAsACommand(f *testing.F) {
	for _, seed := range []string{"pay 支付", "\x1b[2J", "a\r\nb", "\u202eyap", "\x9b2J"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		shown := visible(text)
		if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			t.Fatalf("%q shows as %q", text, shown)
		}
		if strconv.Quote(text) == `"`+text+`"` && shown != text {
			t.Fatalf("the harmless %q shows as %q", text, shown)
		}
	})
}
