package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"kld/pkg/model"
)

// PostgreSQL's error codes (SQLSTATE), under the names that its manual gives them.
const (
	characterNotInRepertoire        = "22021"
	untranslatableCharacter         = "22P05"
	foreignKeyViolation             = "23503"
	uniqueViolation                 = "23505"
	readOnlySQLTransaction          = "25006"
	idleInTransactionSessionTimeout = "25P03"
	invalidCatalogName              = "3D000"
	diskFull                        = "53100"
	tooManyConnections              = "53300"
	programLimitExceeded            = "54000"
	lockNotAvailable                = "55P03"
)

// The first two characters of a code are its class.
const (
	classConnectionException   = "08"
	classInvalidAuthorization  = "28"
	classTransactionRollback   = "40"
	classInsufficientResources = "53"
	classOperatorIntervention  = "57"
	classSystemError           = "58"
)

// translate turns the driver's errors into the domain's. It returns others as they are.
func translate(err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*model.Error](err); ok {
		return err
	}

	// This comes first, because a failure to connect may wrap an answer of the server.
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return unavailable(err)
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return translateCode(answer.Code, err)
	}
	if isConnectionLoss(err) {
		return unavailable(err)
	}
	return err
}

func translateCode(code string, err error) error {
	switch code {
	case diskFull:
		return &model.Error{
			Kind:    model.DiskFull,
			Code:    "disk_full",
			Message: "the database's disk is full; nothing was changed",
			Cause:   err,
		}
	case characterNotInRepertoire, untranslatableCharacter:
		return model.Errorf(model.Invalid, "invalid_text", "the request holds a NUL or text that is not UTF-8")
	case programLimitExceeded:
		return model.Errorf(model.TooLarge, "too_large", "a name or value in the request is too long to store")
	case lockNotAvailable:
		return errDatabaseBusy
	case readOnlySQLTransaction, idleInTransactionSessionTimeout:
		// A server is read-only when a failover has made it the standby.
		return unavailable(err)
	}

	switch code[:2] {
	case classConnectionException, classTransactionRollback, classInsufficientResources, classOperatorIntervention, classSystemError:
		return unavailable(err)
	}
	return err
}

func isConnectionLoss(err error) bool {
	_, isNetwork := errors.AsType[net.Error](err) // which includes a deadline that has passed
	return isNetwork ||
		pgconn.SafeToRetry(err) ||
		errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, context.Canceled) || // which is how patiently gives up
		errors.Is(err, io.EOF) ||
		errors.Is(err, io.ErrUnexpectedEOF)
}

// translateConnect tells a wrong user, password or database name, which waiting will not mend, from an outage.
func translateConnect(err error) error {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	if answered && (strings.HasPrefix(answer.Code, classInvalidAuthorization) || answer.Code == invalidCatalogName) {
		return fmt.Errorf("PostgreSQL refuses the database URL: %s", answer.Message)
	}
	return unavailable(err)
}

// violates reports whether err is PostgreSQL's error with the given code.
func violates(err error, code string) bool {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	return answered && answer.Code == code
}

// isRefusal reports whether the store has decided against a request, as opposed to a statement
// having failed. It is meant for use within a transaction, where the driver's errors are not yet
// translated. A transaction can go on after a refusal.
func isRefusal(err error) bool {
	return model.KindOf(err) != model.Internal
}

func unavailable(cause error) error {
	return &model.Error{
		Kind:    model.Unavailable,
		Code:    "database_unavailable",
		Message: "the database does not answer; try again shortly",
		Cause:   cause,
	}
}

func noEnvironment(name string) error {
	return model.Errorf(model.NotFound, "environment_not_found",
		"there is no environment %q; an operator creates it with `kl env create`", name)
}

func damaged(state model.Snapshot) error {
	return fmt.Errorf("the rows of version %d of %s do not add up; run `kld check`", state.Number, state.StateName)
}
