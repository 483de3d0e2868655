package demo

import (
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// What the sample files of the sale define.
const (
	saleSamples = "config/samples/sale"
	Cart        = "cart"

	basePods, salePods = 22, 3
)

// Alarm returns what monitoring says of the context Cart, or an error until that is as expected.
type Alarm func(firing bool) (string, error)

// PlaySale tells the sale's part of the story alone. The namespace needs a node with env=prod.
func PlaySale(e *harness.Env, out io.Writer, alarm Alarm) {
	(&story{Env: e, out: out}).sale(alarm)
}

var fixCommand = regexp.MustCompile(`kubectl patch .*`)

func (s *story) sale(alarm Alarm) {
	s.kubectl("apply", "-f", saleSamples+"/1-cart.yaml")
	s.WaitRolledOut(Cart)
	s.kubectl("apply", "-f", saleSamples+"/2-extra-pool.yaml")
	says := s.waitAlarm(alarm, true)
	s.Must(harness.Equal(len(s.Pods("app="+Cart)), basePods))
	s.say("All %d pods that exist are ready, and none is pending or crashing. Yet:\n%s", len(s.ReadyPods("app="+Cart)), says)

	explanation := s.explain(Cart)
	for _, part := range []string{"12%", "biz-version In [v1.8.2, v1.8.3]", "v1.9.0", "cart-sale"} {
		if !strings.Contains(explanation, part) {
			s.T.Fatalf("the explanation lacks %q", part)
		}
	}
	fix := fixCommand.FindString(explanation)
	if fix == "" {
		s.T.Fatalf("the explanation has no command that changes the constraint")
	}
	s.say("$ %s", fix)
	s.paste(fix)

	s.WaitRolledOut("cart-sale")
	s.Must(harness.Equal(len(s.ReadyPods("app="+Cart)), basePods+salePods))
	s.say("All %d pods run.\n%s", basePods+salePods, s.waitAlarm(alarm, false))
}

func (s *story) explain(name string) string {
	s.say("$ kubectl usc explain %s -n %s", name, s.Namespace)
	explanation := s.Kubectl("usc", "explain", name)
	s.say("%s", explanation)
	return explanation
}

// paste runs a command as a person would, in a shell that finds the sandbox's kubectl.
func (s *story) paste(command string) {
	kubectl := s.Command(s.T.Context(), "kubectl")
	shell := exec.CommandContext(s.T.Context(), "sh", "-c", command)
	shell.Env, shell.Dir = kubectl.Env, kubectl.Dir
	output, err := shell.CombinedOutput()
	s.say("%s", output)
	s.Must(err)
}

func (s *story) waitAlarm(alarm Alarm, firing bool) (says string) {
	s.Eventually(fmt.Sprint("the alarm's firing is ", firing), func() (err error) {
		says, err = alarm(firing)
		return err
	})
	return says
}

// watchMetric stands in for Prometheus, which the demo doesn't have, by reading what the alert reads.
func (s *story) watchMetric() Alarm {
	token := s.MetricsToken()
	return func(firing bool) (string, error) {
		lines, err := s.Metrics(sandbox.Controller, token, "usc_constraint_match_ratio{", `namespace="`+s.Namespace+`"`, `context="`+Cart+`"`, `key="biz-version"`)
		if err != nil {
			return "", err
		}
		want, lead := "} 1", "The metric is back at 1, which ends the alert:"
		if firing {
			want, lead = "} 0.88", "The alert USCConstraintMismatch fires on this metric when it stays below 1:"
		}
		if len(lines) != 1 || !strings.HasSuffix(lines[0], want) {
			return "", fmt.Errorf("the metric is %q", lines)
		}
		return lead + "\n  " + lines[0], nil
	}
}
