//resgen:optional

package sqlstore

import "context"

// AbortMigration stops the running migration, which is tried again later. A Driver calls it when it has lost the
// migration lock, with the context that its LockMigrations was given.
func AbortMigration(ctx context.Context, cause error) {
	if abort, ok := ctx.Value(abortKey{}).(context.CancelCauseFunc); ok {
		abort(cause)
	}
}

// abortKey is the context key of the function that cancels one attempt to run the migrations.
type abortKey struct{}
