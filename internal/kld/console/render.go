package console

import (
	"bytes"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"

	"kld/pkg/model"
)

//go:embed templates
var templateFiles embed.FS

// pageTemplates holds, under the name of each file in templates/pages, that file with the layout and the parts.
var pageTemplates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(templateFunctions).ParseFS(templateFiles, "templates/*.html"))
	files, _ := fs.Glob(templateFiles, "templates/pages/*.html") // it fails only on a bad pattern

	pages := map[string]*template.Template{}
	for _, file := range files {
		name := strings.TrimSuffix(path.Base(file), ".html")
		pages[name] = template.Must(template.Must(shared.Clone()).ParseFS(templateFiles, file))
	}
	return pages
})

// frame is what surrounds the content of a page.
type frame struct {
	Title  string
	Caller model.Caller
	// Proof goes into every form.
	Proof string

	// Section is the entry of the top bar that the page belongs to, and Search the text in its box.
	Section string
	Search  string
	// State is set on the pages of one.
	State *stateFrame
	// Access is set on the pages about access.
	Access *accessFrame

	// Events is the address of the stream that keeps the page current, if it is live.
	Events string
}

// view is what a template is given.
type view struct {
	frame
	Page any
}

func (v *Visit) render(name string, page any) error { return v.renderAs(http.StatusOK, name, page) }

// renderAs sends nothing if the template fails. Pages are not compressed: they hold both a secret and
// text from their query, and the compressed size would tell an eavesdropper how alike the two are.
func (v *Visit) renderAs(status int, name string, page any) error {
	var text pageBuffer
	if err := pageTemplates()[name].Execute(&text, view{frame: v.frame, Page: page}); err != nil {
		return err
	}

	v.send(status, "text/html; charset=utf-8", text.held.Bytes())
	return nil
}

// maxPage is the most bytes of a page. Lists are bounded, but an address in them may be of any length.
const maxPage = 4 << 20

// pageBuffer stops a template at maxPage.
type pageBuffer struct {
	held bytes.Buffer
}

func (b *pageBuffer) Write(data []byte) (int, error) {
	if b.held.Len()+len(data) > maxPage {
		return 0, model.Errorf(model.TooLarge, "too_large", "this page would be larger than %d MiB; use kl for it", maxPage>>20)
	}
	return b.held.Write(data)
}

func (v *Visit) send(status int, contentType string, body []byte) {
	v.writer.Header().Set("Content-Type", contentType)
	v.writer.Header().Set("Content-Length", strconv.Itoa(len(body)))
	v.writer.WriteHeader(status)
	_, _ = v.writer.Write(body) // there is nobody left to tell
}
