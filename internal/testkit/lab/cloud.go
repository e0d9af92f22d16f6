package lab

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Cloud is a moto server, which imitates AWS on loopback, behind a proxy that counts and delays calls.
type Cloud struct {
	// URL is the proxy's.
	URL string

	calls atomic.Int64
	delay atomic.Int64
}

// AWSProvider configures the real AWS provider for a Cloud. Its environment does the rest.
const AWSProvider = "provider \"aws\" {\n  skip_metadata_api_check = true\n}\n"

// cloudTools is where scripts/tools.sh puts moto and the provider.
func cloudTools() string { return filepath.Join(toolsDir(), "aws") }

// StartCloud starts an empty Cloud, which ends with the lab.
func (l *Lab) StartCloud() (*Cloud, error) {
	moto, err := Tool(filepath.Join(cloudTools(), "bin", "moto_server"))
	if err != nil {
		return nil, fmt.Errorf("`scripts/tools.sh aws` installs moto and the AWS provider: %w", err)
	}
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}

	target := &url.URL{Scheme: "http", Host: address}
	server, err := l.NewProcess(Command{Path: moto, Args: []string{"-H", target.Hostname(), "-p", target.Port()}}, false)
	if err != nil {
		return nil, err
	}
	if err := server.Start(); err != nil {
		return nil, err
	}

	err = WaitFor(2*time.Minute, func() error {
		reply, err := http.Get(target.String() + "/moto-api/")
		if err != nil {
			return err
		}
		return reply.Body.Close()
	})
	if err != nil {
		return nil, fmt.Errorf("moto did not start: %w\n%s", err, server.Said())
	}

	cloud := &Cloud{}
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cloud.calls.Add(1)
		time.Sleep(time.Duration(cloud.delay.Load()))
		forward.ServeHTTP(w, r)
	}))
	l.onClose(proxy.Close)

	cloud.URL = proxy.URL
	return cloud, nil
}

// SetDelay makes every later call wait, as one to a distant API would.
func (c *Cloud) SetDelay(delay time.Duration) { c.delay.Store(int64(delay)) }

// TakeCalls returns the number of calls, and starts a new count.
func (c *Cloud) TakeCalls() int64 { return c.calls.Swap(0) }

// Connect lets a workspace find the AWS provider, and points that at the Cloud and away from the user's own account.
func (c *Cloud) Connect(w *Workspace) error {
	w.Env = slices.DeleteFunc(w.Env, func(entry string) bool {
		return strings.HasPrefix(entry, "AWS_") || strings.HasPrefix(entry, "TF_CLI_CONFIG_FILE=")
	})
	w.Env = append(w.Env,
		"TF_CLI_CONFIG_FILE="+filepath.Join(cloudTools(), "cli.tfrc"),
		"AWS_ENDPOINT_URL="+c.URL,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_REGION=us-east-1",
	)
	return w.Write("provider.tf", AWSProvider)
}
