package explain

import (
	"regexp"
	"strings"
)

var shellSafe = regexp.MustCompile(`^[-A-Za-z0-9_./:=,@%+]+$`)

// Quote returns word as one word of a POSIX shell.
func Quote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Kubectl returns a command that can be pasted. The namespace is empty for cluster-scoped objects.
func Kubectl(namespace string, words ...string) string {
	command := "kubectl"
	for _, word := range words {
		command += " " + Quote(word)
	}
	if namespace != "" {
		command += " -n " + Quote(namespace)
	}
	return command
}

func (f Facts) fix(text string, words ...string) Fix {
	return Fix{Text: text, Command: Kubectl(f.Context.Namespace, words...)}
}

// verb is a fix by a verb of kubectl usc on the context.
func (f Facts) verb(text, verb string) Fix { return f.fix(text, "usc", verb, f.Context.Name) }

func (f Facts) edit(text string) Fix { return f.fix(text, "edit", "usc", f.Context.Name) }

func doctor(text string) Fix { return Fix{Text: text, Command: "kubectl usc doctor"} }
