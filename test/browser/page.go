package browser

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Page is a tab with a cache and storage of its own. Its methods fail the test rather than return errors.
type Page struct {
	b                *Browser
	session, context string
	width, height    int
}

type reply struct {
	BrowserContextID, TargetID, SessionID string
	Data                                  []byte
}

// NewPage opens a blank tab at a laptop's size, in the light theme.
func (b *Browser) NewPage() *Page {
	b.t.Helper()
	p := &Page{b: b}
	p.context = p.call("Target.createBrowserContext", `{}`).BrowserContextID
	p.call("Browser.grantPermissions", `{"browserContextId":%q,"permissions":["clipboardReadWrite","clipboardSanitizedWrite"]}`, p.context)
	target := p.call("Target.createTarget", `{"url":"about:blank","browserContextId":%q}`, p.context).TargetID
	p.session = p.call("Target.attachToTarget", `{"targetId":%q,"flatten":true}`, target).SessionID
	p.call("Runtime.enable", `{}`)
	p.call("Log.enable", `{}`)
	p.call("Emulation.setFocusEmulationEnabled", `{"enabled":true}`)
	p.Resize(1440, 900)
	p.Prefer("light")
	return p
}

// Close closes the tab.
func (p *Page) Close() {
	p.session = ""
	p.call("Target.disposeBrowserContext", `{"browserContextId":%q}`, p.context)
}

func (p *Page) call(method, params string, args ...any) (answer reply) {
	p.b.t.Helper()
	result, err := p.b.try(p.session, method, params, args...)
	p.b.must(err)
	p.b.must(json.Unmarshal(result, &answer))
	return answer
}

// Open goes to an address.
func (p *Page) Open(url string) { p.call("Page.navigate", `{"url":%s}`, quote(url)) }

// Resize sets the window's size.
func (p *Page) Resize(width, height int) {
	p.width, p.height = width, height
	p.call("Emulation.setDeviceMetricsOverride", `{"width":%d,"height":%d,"deviceScaleFactor":1,"mobile":false}`, width, height)
}

// Prefer sets the system's theme, light or dark.
func (p *Page) Prefer(theme string) {
	p.call("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":%q}]}`, theme)
}

// Eval returns the value of a JavaScript expression, or of the promise that it gives.
func Eval[V any](p *Page, expression string) V {
	p.b.t.Helper()
	value, err := tryEval[V](p, expression)
	p.b.must(err)
	return value
}

func tryEval[V any](p *Page, expression string) (V, error) {
	var answer struct {
		Result           struct{ Value V }
		ExceptionDetails json.RawMessage
	}
	result, err := p.b.try(p.session, "Runtime.evaluate", `{"expression":%s,"awaitPromise":true,"returnByValue":true}`, quote(expression))
	if err == nil {
		err = json.Unmarshal(result, &answer)
	}
	if answer.ExceptionDetails != nil {
		err = fmt.Errorf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value, err
}

// Until waits for a JavaScript expression to be true. It may use await.
func (p *Page) Until(expression string) {
	p.b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		done, err := tryEval[bool](p, "(async () => Boolean("+expression+"))()")
		if done {
			return
		}
		if time.Now().After(deadline) {
			p.b.t.Fatalf("waiting for %s (%v). The page says:\n%s\n%s", expression, err, Eval[string](p, "document.body.innerText"), strings.Join(p.Complaints(), "\n"))
		}
	}
}

// Find is an expression for the first element that matches a selector and holds some text.
func Find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find(e => e.textContent.includes(%s))", quote(selector), quote(text))
}

// Wait waits for an element that holds some text, and returns all of its text.
func (p *Page) Wait(selector, text string) string {
	p.b.t.Helper()
	p.Until("(window.found = " + Find(selector, text) + ")")
	return Eval[string](p, "found.textContent")
}

// Click waits for an element, and clicks its middle with the mouse.
func (p *Page) Click(selector, text string) {
	p.b.t.Helper()
	p.Wait(selector, text)
	at := Eval[struct{ X, Y float64 }](p, `found.scrollIntoView({block: 'nearest'}), (r => ({x: r.x + r.width / 2, y: r.y + r.height / 2}))(found.getBoundingClientRect())`)
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		p.call("Input.dispatchMouseEvent", `{"type":%q,"x":%f,"y":%f,"button":"left","clickCount":1}`, kind, at.X, at.Y)
	}
}

var namedKeys = map[string]struct {
	code int
	text string
}{"Enter": {13, "\r"}, "Tab": {code: 9}, "Escape": {code: 27}, "ArrowLeft": {code: 37}, "ArrowRight": {code: 39}, "ArrowDown": {code: 40}}

// Press presses keys, each a character or a name such as Enter.
func (p *Page) Press(keys ...string) {
	for _, key := range keys {
		named, found := namedKeys[key]
		if !found {
			named.text = key
		}
		p.call("Input.dispatchKeyEvent", `{"type":"keyDown","key":%s,"text":%s,"windowsVirtualKeyCode":%d}`, quote(key), quote(named.text), named.code)
		p.call("Input.dispatchKeyEvent", `{"type":"keyUp","key":%s,"windowsVirtualKeyCode":%d}`, quote(key), named.code)
	}
}

// Type presses the keys of some text.
func (p *Page) Type(text string) { p.Press(strings.Split(text, "")...) }

// Screenshot writes a PNG of the window, or of the whole page.
func (p *Page) Screenshot(path string, whole bool) {
	p.b.t.Helper()
	if whole {
		defer p.Resize(p.width, p.height)
		p.Resize(p.width, Eval[int](p, "document.documentElement.scrollHeight"))
	}
	p.b.must(os.MkdirAll(filepath.Dir(path), 0o755))
	p.b.must(os.WriteFile(path, p.call("Page.captureScreenshot", `{}`).Data, 0o644))
}

// Complaints returns the console's errors, uncaught exceptions and violations of the content security policy.
func (p *Page) Complaints() []string {
	p.b.mu.Lock()
	defer p.b.mu.Unlock()
	return p.b.complaints[p.session]
}
