package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"kld/pkg/model"
)

// link adds a query to a path. pairs are names and values in turn. An empty value removes its name.
// An address always travels in a query, since its keys may hold any text.
func link(path string, pairs ...any) string {
	path, given, _ := strings.Cut(path, "?")
	query, _ := url.ParseQuery(given) // what cannot be read is left out

	for i := 0; i+1 < len(pairs); i += 2 {
		name := fmt.Sprint(pairs[i])
		query.Del(name)

		if value := fmt.Sprint(pairs[i+1]); value != "" {
			query.Set(name, value)
		}
	}

	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// stateLink returns the address of one of a state's pages. The empty page is its map.
func stateLink(state model.StateName, page string, pairs ...any) string {
	path := Root + "states/" + url.PathEscape(state.Environment) + "/" + url.PathEscape(state.Name)
	if page != "" {
		path += "/" + page
	}
	return link(path, pairs...)
}

// maxLink is the most bytes in the query of a page, which repeats it in many of its links.
const maxLink = 16 << 10

func (v *Visit) requireShortLink() error {
	if len(v.request.URL.RawQuery) > maxLink {
		return model.Errorf(model.TooLarge, "too_large", "the link is longer than the %d KiB that the console takes; use kl for so long an address", maxLink>>10)
	}
	return nil
}

// here returns the address of the visit's own page, with some parameters changed.
func (v *Visit) here(pairs ...any) string { return link(v.request.URL.RequestURI(), pairs...) }

// origin is where the browser has found kld.
func (v *Visit) origin() string {
	if v.isHTTPS() {
		return "https://" + v.request.Host
	}
	return "http://" + v.request.Host
}

func (v *Visit) query(name string) string { return v.request.URL.Query().Get(name) }

// number reads a parameter that counts something. One that is absent is zero.
func (v *Visit) number(name string) (int, error) {
	text := v.query(name)
	if text == "" {
		return 0, nil
	}

	number, err := strconv.Atoi(text)
	if err != nil || number < 0 {
		return 0, model.Errorf(model.Invalid, "invalid_parameter", "%s must be a whole number, not %.60q", name, text)
	}
	return number, nil
}

func (v *Visit) redirect(to string) error {
	http.Redirect(v.writer, v.request, to, http.StatusSeeOther)
	return nil
}

// pager holds the links below a list. Each is empty if it would lead nowhere.
type pager struct {
	First string
	Next  string
}

// pagerAfter takes the cursor that the API gave for the next page.
func (v *Visit) pagerAfter(cursor string) pager { return v.pagerIn("cursor", cursor) }

// pagerIn is pagerAfter for one of several lists on a page, each of which keeps its cursor in a parameter of its own.
func (v *Visit) pagerIn(parameter, cursor string) (links pager) {
	if v.query(parameter) != "" || v.query("skip") != "" {
		links.First = v.here(parameter, "", "skip", "")
	}
	if cursor != "" {
		links.Next = v.here(parameter, cursor, "skip", "")
	}
	return links
}

// window cuts a list that the API gives in one piece to the part that the parameter "skip" asks for.
// Its pager goes on to cursor when the list is used up.
func window[Item any](v *Visit, items []Item, size int, cursor string) ([]Item, pager, error) {
	skip, err := v.number("skip")
	if err != nil {
		return nil, pager{}, err
	}

	links := v.pagerAfter(cursor)
	items = items[min(skip, len(items)):]
	if len(items) <= size {
		return items, links, nil
	}

	links.Next = v.here("skip", skip+size)
	return items[:size], links, nil
}
