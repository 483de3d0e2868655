//go:build external

// Package monitoring tests the chart's rules with promtool.
package monitoring

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const rules, cases = "../../charts/usc/files/rules.yaml", "cases.yaml"

func TestExternalEachAlertFiresAndStaysQuietAndHasARunbook(t *testing.T) {
	for _, args := range [][]string{{"check", "rules", "--lint-fatal", rules}, {"test", "rules", cases}} {
		if output, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
			t.Fatalf("promtool %v: %v\n%s", args, err, output)
		}
	}
	read := func(path string) string {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(rules), -1) {
		name := match[1]
		for _, need := range []struct{ path, text string }{
			{cases, "alertname: " + name + "\n"},
			{cases, "alertname: " + name + ", exp_alerts: []"},
			{rules, "runbook: docs/metrics.md#" + strings.ToLower(name) + "\n"},
			{"../../docs/metrics.md", "### " + name + "\n"},
		} {
			if !strings.Contains(read(need.path), need.text) {
				t.Errorf("%s lacks %q", need.path, need.text)
			}
		}
	}
}
