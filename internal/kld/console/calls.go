package console

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"

	"kld/internal/api"
	"kld/internal/ui"
	"kld/pkg/model"
)

// maxReply is the most bytes of one reply of the API that a page keeps in memory.
const maxReply = 32 << 20

// get calls a route of the API that reads.
func get[Reply any](v *Visit, path string) (Reply, error) {
	return call[Reply](v, http.MethodGet, path, nil)
}

// send calls a route of the API that takes a body.
func send[Reply, Body any](v *Visit, method, path string, body Body) (reply Reply, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	return call[Reply](v, method, path, text)
}

// nothing is the reply of a route that has nothing to say.
type nothing struct{}

func call[Reply any](v *Visit, method, path string, body []byte) (reply Reply, err error) {
	text, err := v.callAPI(method, path, body)
	if err != nil {
		return reply, err
	}

	err = json.Unmarshal(text, &reply)
	return reply, err
}

// callAPI makes a request in process, as the session's token and from the browser's address.
func (v *Visit) callAPI(method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(v.request.Context(), method, path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.RemoteAddr = v.request.RemoteAddr
	request.Header.Set("Authorization", "Bearer "+v.session.Token)

	reply := &recorder{header: http.Header{}, status: http.StatusOK}
	v.console.API.ServeHTTP(reply, request)

	switch {
	case reply.size > maxReply:
		return nil, model.Errorf(model.TooLarge, "too_large", "this needs more than the %s that a page may read; use kl for it", ui.Bytes(maxReply))
	case reply.status != http.StatusOK:
		return nil, refusalIn(reply)
	}
	return reply.body.Bytes(), nil
}

func refusalIn(reply *recorder) error {
	var body api.ErrorReply
	if err := json.Unmarshal(reply.body.Bytes(), &body); err != nil {
		return err
	}

	// Only a refused lock has another body: the document of its holder.
	if reply.status == http.StatusLocked && (body.Error == nil || body.Error.Code == "") {
		body.Error = &model.Error{Code: model.CodeLocked, Message: "that lock is gone, and someone else now holds the state"}
	}

	body.Error.Kind = api.KindOf(reply.status)
	return body.Error
}

func statusOf(err *model.Error) int { return api.StatusOf(err.Kind) }

// recorder keeps a reply, unless it is larger than maxReply.
type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
	size   int
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) { r.status = status }

func (r *recorder) Write(data []byte) (int, error) {
	r.size += len(data)
	if r.size <= maxReply {
		r.body.Write(data)
	}
	return len(data), nil
}

// stateAPI returns the address of a route of the API below the visit's state. pairs are as for link.
func (v *Visit) stateAPI(route string, pairs ...any) string {
	state := v.stateName()
	return link("/v1/states/"+url.PathEscape(state.Environment)+"/"+url.PathEscape(state.Name)+"/"+route, pairs...)
}
