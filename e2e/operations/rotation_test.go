package operations

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

func TestTheOperatorTokenRotatesWithoutARestart(t *testing.T) {
	t.Parallel()
	file, old, next := t.TempDir()+"/tokens", lab.OperatorToken, "the-next-operator-token"
	must.OK(t, os.WriteFile(file, []byte(old), 0o600))
	daemon := labtest.Daemon(t, labtest.Database(t), "--operator-token-file", file)
	for _, step := range [][2]string{{"\ufeff" + old + "\r\n" + next + "\r\n", "200 200"}, {"# " + old + "\n" + next + " # since May", "401 200"}} {
		must.OK(t, os.WriteFile(file, []byte(step[0]), 0o600))
		labtest.Eventually(t, func() error {
			withOld, _, _ := daemon.Request(old, http.MethodGet, "/v1/whoami", nil)
			withNext, _, _ := daemon.Request(next, http.MethodGet, "/v1/whoami", nil)
			if got := fmt.Sprint(withOld, withNext); got != step[1] {
				return errors.New(got)
			}
			return nil
		})
	}
	if said := daemon.Said(); strings.Contains(said, old) || strings.Contains(said, next) {
		t.Errorf("a token is in the log: %s", said)
	}
}

// selfSigned writes PATH.crt and PATH.key, and returns their contents.
func selfSigned(t *testing.T, path string) (certificate, key string) {
	private := must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must.Get(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))(t)}))
	key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(private))(t)}))
	must.OK(t, errors.Join(os.WriteFile(path+".crt", []byte(certificate), 0o600), os.WriteFile(path+".key", []byte(key), 0o600)))
	return certificate, key
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server, client := t.TempDir()+"/server", t.TempDir()+"/client"
	authority, _ := selfSigned(t, server)
	certificate, key := selfSigned(t, client)
	daemon := must.Get(labtest.Lab.NewDaemon(labtest.Database(t), "--tls-cert", server+".crt", "--tls-key", server+".key", "--tls-client-ca", client+".crt"))(t)
	must.OK(t, daemon.Process.Start())
	state := strings.Replace(daemon.URL, "http:", "https:", 1) + app
	w := must.Get(labtest.Lab.NewWorkspace(state, "tofu"))(t)
	w.Env = append(w.Env, "TF_HTTP_CLIENT_CERTIFICATE_PEM="+certificate, "TF_HTTP_CLIENT_PRIVATE_KEY_PEM="+key)
	labtest.Eventually(t, func() error {
		_, err := w.Run(t.Context(), "status", "--state", state, "--ca-cert", server+".crt")
		return err
	})

	// The backend's own settings serve kl, and the binary that it runs.
	for i, setting := range []string{"client_ca_certificate_pem=" + authority, "skip_cert_verification=true"} {
		must.OK(t, w.Write("main.tf", fmt.Sprintf(`resource "terraform_data" "a" { input = %d }`, i)))
		must.Get(w.IaC(t.Context(), "init", "-reconfigure", "-backend-config="+setting))(t)
		must.Hold(t, must.Get(w.Run(t.Context(), "apply", "-f", "main.tf", "--auto-approve"))(t), "reduced:", "Apply complete")
	}

	must.Get(w.IaC(t.Context(), "init", "-reconfigure", "-backend-config=client_ca_certificate_pem="+authority))(t)
	selfSigned(t, server)
	labtest.Eventually(t, func() error { _, err := w.Run(t.Context(), "status", "--ca-cert", server+".crt"); return err })
	_, err := w.Run(t.Context(), "status")
	must.Fail(t, err, "is not trusted", "--ca-cert")
	w.Env = w.Env[:len(w.Env)-2]
	_, err = w.Run(t.Context(), "status", "--ca-cert", server+".crt")
	must.Fail(t, err)
}
