package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kld/internal/kld/server"
	"kld/internal/ui"
	"kld/pkg/statefile"
)

// serveOptions are the flags of `kld serve`.
type serveOptions struct {
	*database
	listen    string
	notifyURL string
	tokenFile string
	provider  providerOptions

	// These are paths of files in PEM.
	tlsCert     string
	tlsKey      string
	tlsClientCA string

	logFormat string
	logLevel  string

	metricsNameStates bool

	cacheSize       int64
	shutdownTimeout time.Duration
	limits          server.Limits
}

func newServe(db *database, streams ui.Streams) *cobra.Command {
	o := serveOptions{database: db}

	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve states over HTTP",
		Long: "Serve states over HTTP.\n\nThe operator token is KLD_OPERATOR_TOKEN, or what --operator-token-file holds.\n" +
			"With neither, kld makes one and keeps it in the data directory.",
		Example: "  kld serve\n  KLD_DATABASE_URL=postgres://kld@db/kld kld serve --listen :8443 --tls-cert cert.pem --tls-key key.pem",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(o.validate(), o.setUpLogging(streams)); err != nil {
				return err
			}
			return serve(cmd.Context(), o)
		},
	}

	o.register(cmd.Flags())
	return cmd
}

// register adds the flags, and sets their defaults.
func (o *serveOptions) register(flags *pflag.FlagSet) {
	o.cacheSize = 512 << 20
	o.limits = server.DefaultLimits

	flags.StringVar(&o.listen, "listen", "127.0.0.1:8080", "address to listen on")
	flags.StringVar(&o.notifyURL, "notify-database-url", "", "direct connection for LISTEN when --database-url goes through a pooler")
	flags.StringVar(&o.tokenFile, "operator-token-file", "", "file of operator tokens, one on each line, reloaded when it changes")

	o.provider.register(flags)
	flags.DurationVar(&o.limits.JobTokenLifetime, "job-token-lifetime", o.limits.JobTokenLifetime, "how long the token of a CI job lasts")
	flags.IntVar(&o.limits.Exchanges, "max-exchanges", o.limits.Exchanges, "tokens a minute for the CI jobs of one subject")

	flags.StringVar(&o.tlsCert, "tls-cert", "", "certificate chain (PEM), reloaded when it changes")
	flags.StringVar(&o.tlsKey, "tls-key", "", "private key (PEM) of the certificate")
	flags.StringVar(&o.tlsClientCA, "tls-client-ca", "", "also demand a client certificate from these authorities (PEM)")

	flags.StringVar(&o.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&o.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.BoolVar(&o.metricsNameStates, "metrics-name-states", false, "give each state its own metrics on drift; /metrics needs no token")

	flags.Var((*byteSize)(&o.cacheSize), "cache-size", "memory for cached graphs")
	flags.Var((*byteSize)(&o.limits.Body), "max-body", "largest state, after decompression")
	flags.Var((*byteSize)(&o.limits.InFlight), "max-in-flight", "bytes of large requests held in memory at once")
	flags.Var((*byteSize)(&o.limits.Spool), "max-spool", "bytes of bodies and replies kept on disk while their clients send or fetch them")
	flags.StringVar(&o.limits.SpoolDirectory, "spool-dir", "", "where those are kept, encrypted (default: the directory of temporary files)")
	flags.IntVar(&o.limits.Depth, "max-depth", o.limits.Depth, "deepest nesting of JSON in a state")
	flags.IntVar(&o.limits.Objects, "max-objects", o.limits.Objects, "most resources, instances and outputs in a state")
	flags.IntVar(&o.limits.Addresses, "max-addresses", o.limits.Addresses, "most addresses in one request")
	flags.IntVar(&o.limits.Page, "max-page", o.limits.Page, "most items on a page of a list")
	flags.IntVar(&o.limits.FailedLogins, "max-failed-logins", o.limits.FailedLogins, "wrong tokens a minute from one address")

	flags.DurationVar(&o.limits.Wait, "max-wait", o.limits.Wait, "how long a request waits for its turn")
	flags.DurationVar(&o.limits.ClientTimeout, "client-timeout", o.limits.ClientTimeout, "how long a client may stall")
	flags.DurationVar(&o.limits.Lease, "lease", o.limits.Lease, "how long reservations outlive a silent apply")
	flags.DurationVar(&o.shutdownTimeout, "shutdown-timeout", time.Minute, "how long running requests get to finish on exit")
}

// validate checks the flags against each other, and lowers --max-body to --max-in-flight.
func (o *serveOptions) validate() error {
	wantsTLS := o.tlsCert != "" || o.tlsKey != "" || o.tlsClientCA != ""
	if wantsTLS && (o.tlsCert == "" || o.tlsKey == "") {
		return errors.New("TLS needs both --tls-cert and --tls-key")
	}

	limits := o.limits
	leastSize := min(limits.Body, limits.InFlight)
	leastCount := min(limits.Depth, limits.Objects, limits.Addresses, limits.Page, limits.FailedLogins, limits.Exchanges)
	leastTime := min(limits.ClientTimeout, limits.Lease, limits.Wait, limits.JobTokenLifetime)
	if leastSize <= 0 || limits.Spool <= 0 || leastCount <= 0 || leastTime <= 0 {
		return errors.New("every limit must be above zero")
	}

	if limits.Depth > statefile.Widest.Depth {
		return fmt.Errorf("--max-depth can be at most %d", statefile.Widest.Depth)
	}

	// One request cannot be larger than all of them together.
	o.limits.Body = leastSize
	return nil
}

func (o *serveOptions) setUpLogging(streams ui.Streams) error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(o.logLevel)); err != nil {
		return fmt.Errorf("--log-level is debug, info, warn or error, not %q", o.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}

	switch o.logFormat {
	case "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(streams.Err, options)))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(streams.Err, options)))
	default:
		return fmt.Errorf("--log-format is text or json, not %q", o.logFormat)
	}
	return nil
}

// maxByteSize leaves room for the server to multiply a size without overflow.
const maxByteSize = math.MaxInt64 / 32

// byteSize is a flag such as 512MiB.
type byteSize int64

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > maxByteSize {
		return fmt.Errorf("%q is not a size such as 512MiB or 2GB", text)
	}

	*b = byteSize(n)
	return nil
}

func (b *byteSize) String() string { return humanize.IBytes(uint64(*b)) }

func (b *byteSize) Type() string { return "size" }
