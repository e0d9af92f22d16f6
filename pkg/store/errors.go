package store

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"kld/pkg/model"
)

func unavailable(cause error) error {
	return &model.Error{Kind: model.Unavailable, Code: "database_unavailable", Message: "the database does not answer; try again shortly", Cause: cause}
}

// translate turns the driver's errors into the domain's.
func translate(err error) error {
	if _, known := errors.AsType[*model.Error](err); known || err == nil {
		return err
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return unavailable(err)
	}
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch code := server.Code; {
		case code == "53100":
			return &model.Error{Kind: model.DiskFull, Code: "disk_full", Message: "the database's disk is full; nothing was changed", Cause: err}
		case code == "22021" || code == "22P05":
			return model.Errorf(model.Invalid, "invalid_text", "the request holds a NUL or text that is not UTF-8")
		case code == "54000":
			return model.Errorf(model.TooLarge, "too_large", "a name or value in the request is too long to store")
		case code == "25006", code == "25P03", strings.Contains("08 40 53 57 58", code[:2]):
			// Read-only after a failover, timed out, connection lost, rolled back, out of resources, shutting down, I/O.
			return unavailable(err)
		}
		return err
	}
	_, network := errors.AsType[net.Error](err)
	if network || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, context.Canceled) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return unavailable(err)
	}
	return err
}

func violates(err error, code string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == code
}

const (
	uniqueViolation     = "23505"
	foreignKeyViolation = "23503"
)

func noEnvironment(name string) error {
	return model.Errorf(model.NotFound, "environment_not_found", "there is no environment %q; an operator creates it with `kl env create`", name)
}
