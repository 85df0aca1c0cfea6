package pgxdb

import (
	"bytes"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// rows are a query's whole result, still encoded. They are read inside the attempt, so that its deadline and retry cover them.
type rows struct {
	fields  []pgconn.FieldDescription
	tag     pgconn.CommandTag
	unread  [][][]byte
	current [][]byte
	types   *pgtype.Map
	err     error
}

func readAll(source pgx.Rows, err error) (*rows, error) {
	if err != nil {
		return nil, err
	}
	defer source.Close()
	result := &rows{fields: slices.Clone(source.FieldDescriptions())}
	for source.Next() {
		row := slices.Clone(source.RawValues())
		for i := range row {
			row[i] = bytes.Clone(row[i]) // pgx reuses its buffer
		}
		result.unread = append(result.unread, row)
	}
	result.tag = source.CommandTag()
	return result, source.Err()
}

func (r *rows) Close()                                       { r.unread, r.current = nil, nil }
func (r *rows) Err() error                                   { return r.err }
func (r *rows) CommandTag() pgconn.CommandTag                { return r.tag }
func (r *rows) FieldDescriptions() []pgconn.FieldDescription { return r.fields }
func (r *rows) RawValues() [][]byte                          { return r.current }
func (*rows) Conn() *pgx.Conn                                { return nil }

// TypeMap returns a separate map instead of the connection's, which another call may be using by now.
func (r *rows) TypeMap() *pgtype.Map {
	if r.types == nil {
		r.types = pgtype.NewMap()
	}
	return r.types
}

func (r *rows) Next() bool {
	if len(r.unread) == 0 {
		r.Close()
		return false
	}
	r.current, r.unread = r.unread[0], r.unread[1:]
	return true
}

func (r *rows) Scan(dest ...any) error {
	if len(dest) == 1 {
		if scanner, ok := dest[0].(pgx.RowScanner); ok {
			return r.closeOn(scanner.ScanRow(r))
		}
	}
	return r.closeOn(pgx.ScanRow(r.TypeMap(), r.fields, r.current, dest...))
}

func (r *rows) Values() ([]any, error) {
	if r.current == nil {
		return nil, errors.New("there is no current row; call Next first")
	}
	values := make([]any, len(r.fields))
	for i, field := range r.fields {
		var err error
		switch known, isKnown := r.TypeMap().TypeForOID(field.DataTypeOID); {
		case r.current[i] == nil:
		case isKnown:
			values[i], err = known.Codec.DecodeValue(r.TypeMap(), field.DataTypeOID, field.Format, r.current[i])
		case field.Format == pgx.TextFormatCode:
			values[i] = string(r.current[i])
		default:
			values[i] = r.current[i]
		}
		if err != nil {
			return nil, r.closeOn(err)
		}
	}
	return values, nil
}

// closeOn ends the rows with err, unless that is nil.
func (r *rows) closeOn(err error) error {
	if err != nil && r.err == nil {
		r.err = err
		r.Close()
	}
	return err
}

type firstRow struct{ rows *rows }

func (f firstRow) Scan(dest ...any) error {
	defer f.rows.Close()
	switch {
	case f.rows.err != nil:
		return f.rows.err
	case !f.rows.Next():
		return pgx.ErrNoRows
	}
	return f.rows.Scan(dest...)
}
