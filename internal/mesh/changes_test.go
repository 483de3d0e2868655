package mesh

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

var pay = Owner{Namespace: "shop", Name: "pay"}

func owned(suffix string) []client.Object {
	return []client.Object{&corev1.Service{ObjectMeta: pay.Meta(pay.Key(suffix))}}
}

func TestARefusedSubsetHoldsUpOnlyRoutesThatNeedIt(t *testing.T) {
	for needed, want := range map[bool]string{true: "pay-usc-subset", false: "pay-usc-route pay-usc-subset"} {
		var tried []string
		refusal := errors.New("over quota")
		cluster := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{Create: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			if tried = append(tried, object.GetName()); object.GetName() == "pay-usc-subset" {
				return refusal
			}
			return nil
		}}).Build()
		err := (&Changes{Subsets: owned("-subset"), Routes: owned("-route"), RoutesNeedSubsets: needed}).Write(t.Context(), cluster, "")
		if got := strings.Join(tried, " "); got != want || !errors.Is(err, refusal) {
			t.Errorf("tried %q with %v, want %q", got, err, want)
		}
	}
}

// Callers see the subsets through one rule or another, as a team's exportTo comes and goes.
func TestRulesAreWrittenInOrderAndNoneIsDeletedAfterARefusal(t *testing.T) {
	var tried []string
	refusal := errors.New("refused")
	try := func(object client.Object) error {
		if tried = append(tried, strings.TrimPrefix(object.GetName(), "pay-usc-")); object.GetName() == "pay-usc-refused" {
			return refusal
		}
		return nil
	}
	cluster := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		Create: func(_ context.Context, _ client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			return try(o)
		},
		Update: func(_ context.Context, _ client.WithWatch, o client.Object, _ ...client.UpdateOption) error {
			return try(o)
		},
		Delete: func(_ context.Context, _ client.WithWatch, o client.Object, _ ...client.DeleteOption) error {
			return try(o)
		},
	}).Build()
	rule := func(suffix, version string) client.Object {
		rule := &istio.DestinationRule{ObjectMeta: pay.Meta(pay.Key(suffix))}
		rule.ResourceVersion = version
		return rule
	}
	c := &Changes{Subsets: []client.Object{rule("-new", ""), rule("-refused", "1"), rule("-edited", "1")}, Routes: owned("-route"), Deletes: owned("-old")}
	err := c.Write(t.Context(), cluster, "")
	if got := strings.Join(tried, " "); got != "new refused edited route" || !errors.Is(err, refusal) {
		t.Errorf("tried %q with %v", got, err)
	}
}

func TestSomeoneElsesObjectIsNamedAndLeftAlone(t *testing.T) {
	theirs := owned("-subset")[0]
	theirs.SetLabels(nil)
	err := (&Changes{Subsets: owned("-subset")}).Write(t.Context(), fake.NewClientBuilder().WithObjects(theirs).Build(), "")
	if taken, _ := errors.AsType[*Conflict](err); taken == nil || !strings.Contains(taken.Message, "Service shop/pay-usc-subset") {
		t.Errorf("got %v", err)
	}
}

func TestSubsetsOutliveTheirRoutesByOneDelay(t *testing.T) {
	const delay = 12 * time.Second
	written, now := &Objects{Routes: owned(""), Subsets: owned("-subset")}, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	retire := func(after time.Duration, writes, deletes int) *Changes {
		t.Helper()
		c := &Changes{}
		if c.Retire(written, At(now.Add(after), delay)); len(c.Subsets) != writes || len(c.Deletes) != deletes {
			t.Fatalf("after %s, got %+v", after, c)
		}
		return c
	}
	if retire(0, 0, 1).Deletes[0] != written.Routes[0] {
		t.Fatal("the routes didn't go first")
	}
	// The controller was down for an hour.
	written.Routes = nil
	written.Subsets = retire(time.Hour, 1, 0).Subsets
	retire(time.Hour+delay-time.Millisecond, 0, 0)
	retire(time.Hour+delay, 0, 1)
}
