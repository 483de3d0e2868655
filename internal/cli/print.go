package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"
)

// span is text in one style. All that people read goes through spans, so no text of a user's reaches
// the terminal as a command.
type span struct{ text, style string }

func styled(style string) func(format string, args ...any) span {
	return func(format string, args ...any) span { return span{fmt.Sprintf(format, args...), style} }
}

var plain, bold, dim, red, green, yellow, cyan = styled(""), styled("1"), styled("2"), styled("31"), styled("32"), styled("33"), styled("36")

// visible escapes control characters, and those that change the direction of text.
func visible(text string) string {
	var safe strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t':
			safe.WriteByte(' ')
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// printer gathers lines until flush.
type printer struct {
	to io.Writer
	// height and width are 0 unless it writes to a terminal.
	height, width int
	color         bool
	// indent goes before each line.
	indent string

	mu      sync.Mutex
	pending bytes.Buffer
}

func newPrinter(to io.Writer) *printer {
	p := &printer{to: to}
	p.color = p.measure() && os.Getenv("NO_COLOR") == ""
	return p
}

// measure reports whether p writes to a terminal, and reads its size.
func (p *printer) measure() bool {
	file, ok := p.to.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return false
	}
	p.width, p.height, _ = term.GetSize(int(file.Fd()))
	return true
}

func (p *printer) line(spans ...span) {
	text := p.indent
	for _, s := range spans {
		if p.color && s.style != "" && s.text != "" {
			text += "\x1b[" + s.style + "m" + visible(s.text) + "\x1b[0m"
		} else {
			text += visible(s.text)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending.WriteString(strings.TrimRight(text, " ") + "\n")
}

// indented runs print with more before each line.
func (p *printer) indented(more string, print func()) {
	before := p.indent
	p.indent += more
	print()
	p.indent = before
}

type row = []span

func heading(names ...string) row {
	cells := make(row, len(names))
	for i, name := range names {
		cells[i] = dim("%s", name)
	}
	return cells
}

// table aligns rows. A row's last cell widens no column.
func (p *printer) table(rows []row) {
	var widths []int
	width := func(cell span) int { return utf8.RuneCountInString(visible(cell.text)) }
	for _, cells := range rows {
		for i, cell := range cells {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			if i < len(cells)-1 {
				widths[i] = max(widths[i], width(cell))
			}
		}
	}
	for _, cells := range rows {
		var padded []span
		for i, cell := range cells {
			if padded = append(padded, cell); widths[i] > 0 {
				padded = append(padded, span{text: strings.Repeat(" ", max(widths[i]-width(cell), 0)+2)})
			}
		}
		p.line(padded...)
	}
}

// take returns the lines since the last flush, instead of writing them.
func (p *printer) take() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.pending.Reset()
	return p.pending.String()
}

func (p *printer) flush() {
	if text := p.take(); text != "" {
		_, _ = io.WriteString(p.to, text) // A closed pipe ends the process by itself.
	}
}

// format is the value of -o. Empty is for people.
type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "json|yaml" }

func (f *format) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("the formats are json and yaml")
	}
	*f = format(value)
	return nil
}

func (a *app) addOutput(command *cobra.Command) {
	command.Flags().VarP(&a.format, "output", "o", "Print for programs")
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

// show prints value in the format of -o, or else runs forPeople.
func show[T any](a *app, value T, forPeople func()) error {
	if a.format == "" {
		forPeople()
		return nil
	}
	text, err := json.MarshalIndent(value, "", "    ")
	if text = append(text, '\n'); a.format == "yaml" && err == nil {
		text, err = yaml.JSONToYAML(text)
	}
	a.out.pending.Write(text)
	return err
}

// items is a list as kubectl prints one.
type items[T any] struct {
	Items []T `json:"items"`
}

func listOf[T any](all []T) items[T] { return items[T]{append([]T{}, all...)} }

// some joins the first few names.
func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

var passes, fails = green("✓"), red("✗")

func mark(holds bool) span {
	if holds {
		return passes
	}
	return fails
}
