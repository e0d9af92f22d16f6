package store

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

const (
	commitChannel = "kld_commits"
	idleInterval  = 5 * time.Second
)

// Subscriber hears of commits. Its methods must not block.
type Subscriber interface {
	// Committed says that a state has a new version.
	Committed(model.StateName)
	// Reconcile says that commits may have gone unheard.
	Reconcile()
}

// Listen tells a subscriber of commits until ctx ends, and reconnects as needed.
// url may name a direct connection to use for LISTEN. Without one, a store behind a pooler polls.
func (s *Store) Listen(ctx context.Context, url string, subscriber Subscriber) error {
	config := s.pool.Config().ConnConfig
	if url != "" {
		direct, err := pgxpool.ParseConfig(url)
		if err != nil {
			return errors.New("the URL for notifications is not a valid database URL")
		}
		config = direct.ConnConfig
		config.ValidateConnect = requirePrimary(config)
	}
	config.RuntimeParams["application_name"] = "kld listener"
	for pause := time.Duration(0); ctx.Err() == nil; sleep(ctx, pause) {
		if s.pooled && url == "" {
			subscriber.Reconcile()
			pause = 2 * time.Second
			continue
		}
		began := time.Now()
		err := listen(ctx, config, subscriber)
		if time.Since(began) > idleInterval {
			pause = 0
		}
		pause = min(2*pause+50*time.Millisecond, 2*time.Second)
		if ctx.Err() == nil {
			slog.Warn("not listening for commits; answers stay fresh, but caches go cold", "error", err)
		}
	}
	return nil
}

func listen(ctx context.Context, config *pgx.ConnConfig, subscriber Subscriber) error {
	bounded := func(limit time.Duration, do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return do(ctx)
	}
	var conn *pgx.Conn
	if err := bounded(3*quickTimeout, func(ctx context.Context) (err error) {
		conn, err = pgx.ConnectConfig(ctx, config)
		return err
	}); err != nil {
		return err
	}
	defer func() { _ = bounded(time.Second, conn.Close) }()
	if err := bounded(quickTimeout, func(ctx context.Context) error {
		_, err := conn.Exec(ctx, `LISTEN `+commitChannel)
		return err
	}); err != nil {
		return err
	}
	// In this order no commit can fall between the two.
	subscriber.Reconcile()
	for {
		err := bounded(idleInterval, func(ctx context.Context) error {
			notification, err := conn.WaitForNotification(ctx)
			if err == nil {
				environment, name, _ := strings.Cut(notification.Payload, "/")
				subscriber.Committed(model.StateName{Environment: environment, Name: name})
			}
			return err
		})
		if errors.Is(err, context.DeadlineExceeded) {
			err = bounded(quickTimeout, conn.Ping)
		}
		if err != nil {
			return err
		}
	}
}
