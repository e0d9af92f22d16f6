package server

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"kld/internal/testkit/must"
)

func gzipped(t *testing.T, text string) string {
	var out bytes.Buffer
	packer := gzip.NewWriter(&out)
	_, err := packer.Write([]byte(text))
	must.OK(t, errors.Join(err, packer.Close()))
	return out.String()
}

// startUpload sends the head of a request and none of its body.
func (f fixture) startUpload(token string, length int) (statusLine func() string) {
	conn := must.Get(net.Dial("tcp", strings.TrimPrefix(f.url, "http://")))(f.t)
	f.t.Cleanup(func() { _ = conn.Close() })
	must.Get(fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: kld\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", app, token, length))(f.t)
	return func() string { return must.Get(bufio.NewReader(conn).ReadString('\n'))(f.t) }
}

func TestSizeLimits(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.Body, l.Depth, l.Addresses, l.Page = 1<<20, 10, 2, 5 })
	post := func(body string, headers ...string) string {
		status, reply := f.send(operator, "POST", app, body, headers...)
		return fmt.Sprint(status, " ", reply)
	}
	must.Hold(t, post(gzipped(t, state(1, res{Name: "a", Value: "kept"})), "Content-Encoding", "gzip"), "200 ")
	must.Hold(t, post(gzipped(t, state(2, res{Name: "a", Value: strings.Repeat("x", 1<<20)})), "Content-Encoding", "gzip"), "413 ", "1.0 MiB")
	must.Hold(t, post(state(2), "Content-Encoding", "gzip"), "400 ", "gzip")
	must.Hold(t, post(state(2), "Content-MD5", "1B2M2Y8AsgTpgAmY7PhCfg=="), "400 ", "damaged")
	must.Hold(t, post(strings.Replace(state(2, res{Name: "a"}), `"input":""`, `"input":[[[[[[[[[[]]]]]]]]]]`, 1)), "413 ", "10 deep")
	must.Hold(t, f.startUpload(operator, 2<<20)(), "413")
	must.Hold(t, f.startUpload("wrong", 1<<30)(), "401")
	f.expect(413, "POST", app+"/closure", `{"addresses":["a.a","a.b","a.c"]}`, "limit is 2")
	f.expect(413, "GET", app+"/resources?limit=6", "", "at most 5")
	f.expect(400, "GET", app+"/resources?cursor=x", "", "cursor")
	f.expect(400, "GET", app+"/resources?type=%00", "", "NUL")
	f.requireValues(map[string]string{"a": "kept"})
}

func TestFailedLoginsSpareKnownTokens(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.FailedLogins = 2 })
	var statuses []int
	for _, secret := range []string{operator, "a", "b", "c", operator} {
		status, _ := f.send(secret, "GET", "/v1/whoami", "")
		statuses = append(statuses, status)
	}
	must.Equal(t, statuses, []int{200, 401, 401, 429, 200})
}
