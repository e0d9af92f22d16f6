package store

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

const (
	// commitChannel is notified by every commit, with ENVIRONMENT/NAME as the payload.
	commitChannel = "kld_commits"
	// activityChannel has the same payload. Triggers notify it, and so does a report of drift.
	activityChannel = "kld_activity"

	// idleInterval is how long the listener may hear nothing before it checks its connection.
	idleInterval = 5 * time.Second
	// pollInterval is how often a store that cannot listen asks its subscriber to reconcile.
	pollInterval = 2 * time.Second

	firstReconnectPause   = 50 * time.Millisecond
	longestReconnectPause = 2 * time.Second
)

// Subscriber hears of commits. Its methods must not block.
type Subscriber interface {
	// Committed says that a state has a new version.
	Committed(model.StateName)
	// Reconcile says that commits may have gone unheard.
	Reconcile()
}

// Observer is a Subscriber that also hears of what happens between commits.
type Observer interface {
	Subscriber
	// Active says that a state's lock, applies, waits, kept saves or drift have changed.
	Active(model.StateName)
}

// Listen tells a subscriber of commits until ctx ends, and reconnects as needed.
// url may name a direct connection to use for LISTEN. Without one, a store behind a pooler polls.
// The only error is a url that is not valid.
func (s *Store) Listen(ctx context.Context, url string, subscriber Subscriber) error {
	if s.pooled && url == "" {
		for ctx.Err() == nil {
			subscriber.Reconcile()
			sleep(ctx, pollInterval)
		}
		return nil
	}

	config := s.pool.Config().ConnConfig // a copy
	if url != "" {
		// pgxpool's parser also takes the pool's own parameters, so the same URL serves for both.
		direct, err := pgxpool.ParseConfig(url)
		if err != nil {
			return errors.New("the URL for notifications is not a valid database URL")
		}
		config = direct.ConnConfig
		config.ValidateConnect = requirePrimary(config)
	}
	config.RuntimeParams["application_name"] = "kld listener"
	setGrace(config, 0)

	keepListening(ctx, config, subscriber)
	return nil
}

// keepListening listens on one connection after another, until ctx ends.
func keepListening(ctx context.Context, config *pgx.ConnConfig, subscriber Subscriber) {
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: firstReconnectPause,
		Multiplier:      2,
		MaxInterval:     longestReconnectPause,
	}
	attempt := func() (struct{}, error) {
		began := time.Now()
		err := listen(ctx, config, subscriber)
		if time.Since(began) > idleInterval {
			pauses.Reset() // this connection has lasted, so its end is a new outage
		}
		return struct{}{}, err
	}
	warn := func(err error, _ time.Duration) {
		slog.Warn("not listening for commits; answers stay fresh, but caches go cold", "error", err)
	}

	// Without a limit on the time, Retry returns only when ctx ends.
	_, _ = backoff.Retry(ctx, attempt, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0), backoff.WithNotify(warn))
}

// listen passes on notifications from one connection, until that fails or ctx ends. It never returns nil.
func listen(ctx context.Context, config *pgx.ConnConfig, subscriber Subscriber) error {
	var conn *pgx.Conn
	err := within(ctx, 3*quickTimeout, func(ctx context.Context) (err error) {
		conn, err = pgx.ConnectConfig(ctx, config)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = within(ctx, time.Second, conn.Close) }()

	statements := `LISTEN ` + commitChannel
	observer, observes := subscriber.(Observer)
	if observes {
		statements += `; LISTEN ` + activityChannel
	}

	err = within(ctx, quickTimeout, func(ctx context.Context) error {
		_, err := conn.Exec(ctx, statements)
		return err
	})
	if err != nil {
		return err
	}
	// This comes after LISTEN, so that no commit can fall between the two.
	subscriber.Reconcile()

	passOnNext := func(ctx context.Context) error {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		environment, name, _ := strings.Cut(notification.Payload, "/")
		state := model.StateName{Environment: environment, Name: name}

		if notification.Channel == activityChannel {
			observer.Active(state)
		} else {
			subscriber.Committed(state)
		}
		return nil
	}
	for {
		err := within(ctx, idleInterval, passOnNext)
		if errors.Is(err, context.DeadlineExceeded) {
			// A connection that has been cut sounds just like one on which nothing happens.
			err = within(ctx, quickTimeout, conn.Ping)
		}
		if err != nil {
			return err
		}
	}
}
