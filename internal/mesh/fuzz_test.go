package mesh

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/keyspace"
	"github.com/usc-scheduler/usc/internal/plan"
)

func FuzzCookiePatternsAgreeWithAServersReading(f *testing.F) {
	f.Add("uid", "12", `a=b; uid="12"; beta=on`)
	f.Add("uid", "12", "beta=on;uid=12")
	f.Add("u.d", "1.*", "uid=12; beta=on")
	f.Add("uid", "12", "xuid=12; a=uid=12; uid=123; beta=on")
	f.Fuzz(func(t *testing.T, name, value, header string) {
		cookies, err := http.ParseCookie(header)
		if err != nil || (&http.Cookie{Name: name, Value: value}).Valid() != nil || name == "beta" || value == "" ||
			strings.TrimSpace(value) != value || strings.ContainsAny(header, "\r\n\t") { // RFC 6265 parts cookies by a space.
			return
		}
		var match plan.Match
		want := true
		for _, wanted := range []http.Cookie{{Name: name, Value: value}, {Name: "beta", Value: "on"}} {
			match.Conditions = append(match.Conditions, plan.Condition{Source: v1alpha1.Source{Cookie: wanted.Name}, Pattern: keyspace.Decimal.Literals([]string{wanted.Value})[0]})
			want = want && slices.ContainsFunc(cookies, func(c *http.Cookie) bool { return c.Name == wanted.Name && c.Value == wanted.Value })
			got := slices.ContainsFunc(HeaderPatterns(match), func(patterns map[string]string) bool {
				return regexp.MustCompile("^(?:" + patterns["cookie"] + ")$").MatchString(header)
			})
			if got != want {
				t.Fatalf("%v on %q: want %t", HeaderPatterns(match), header, want)
			}
		}
	})
}

func FuzzARoutesNameLeadsBackToItsContext(f *testing.F) {
	for _, seed := range []string{"pay", "pay-usc", "pay-usc-80", "usc-root"} {
		f.Add(seed, uint16(8080))
	}
	f.Fuzz(func(t *testing.T, name string, port uint16) {
		if port == 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
			return
		}
		for suffix, want := range map[string]int32{"": 0, "-root": 0, fmt.Sprint("-", port): int32(port)} {
			if context, got, ok := ParseName(Owner{Name: name}.Key(suffix).Name); !ok || context != name || got != want {
				t.Fatalf("%s-usc%s was read as %q, port %d", name, suffix, context, got)
			}
		}
	})
}

func FuzzAMemoryIsReadWholeOrAsEmpty(f *testing.F) {
	f.Add(`{"routes":{"(others)":[{"subset":"s","weight":100}]},"withdrawn":{"t":"2027-01-01T00:00:00Z"},"rolledBack":["uid"]}`)
	f.Add(`{"unitMap":"m","unitRevision":3,"fenced":true,"switch":{"to":"SMI","since":"2027-01-01T08:00:00+08:00"}}`)
	f.Add(`{"routes":{"(others)":[{"subset":"s","weight":"100"}]}}`)
	f.Fuzz(func(t *testing.T, stored string) {
		objects := Objects{Anchor: &corev1.Service{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{annotationMemory: stored}}}}
		_, memory := objects.Recall()
		if json.Unmarshal([]byte(stored), &plan.Memory{}) != nil && JSON(memory) != "{}" {
			t.Fatalf("the broken %s was read as %+v", stored, memory)
		}
		Remember(objects.Anchor, "pay", memory)
		if service, again := objects.Recall(); service != "pay" || JSON(again) != JSON(memory) {
			t.Fatalf("%+v came back as %+v", memory, again)
		}
	})
}
