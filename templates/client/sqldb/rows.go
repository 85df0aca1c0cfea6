package sqldb

import (
	"database/sql"
	"database/sql/driver"
	"io"
	"reflect"
)

// rows are a query's whole result. They are read inside the attempt, so that its deadline and retry cover them.
type rows struct {
	columns []*sql.ColumnType
	unread  [][]any
}

// fill reads all of source, replacing any rows from an earlier attempt.
func (r *rows) fill(source *sql.Rows) (err error) {
	r.unread = nil
	if r.columns, err = source.ColumnTypes(); err != nil {
		return err
	}
	targets := make([]any, len(r.columns))
	for source.Next() {
		row := make([]any, len(r.columns))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := source.Scan(targets...); err != nil {
			return err
		}
		r.unread = append(r.unread, row)
	}
	return source.Err()
}

func (r *rows) Columns() []string {
	names := make([]string, len(r.columns))
	for i, column := range r.columns {
		names[i] = column.Name()
	}
	return names
}

func (r *rows) Next(row []driver.Value) error {
	if len(r.unread) == 0 {
		return io.EOF
	}
	for i, value := range r.unread[0] {
		row[i] = value
	}
	r.unread = r.unread[1:]
	return nil
}

func (*rows) Close() error { return nil }

func (r *rows) ColumnTypeDatabaseTypeName(i int) string { return r.columns[i].DatabaseTypeName() }
func (r *rows) ColumnTypeScanType(i int) reflect.Type   { return r.columns[i].ScanType() }
func (r *rows) ColumnTypeLength(i int) (int64, bool)    { return r.columns[i].Length() }
func (r *rows) ColumnTypeNullable(i int) (bool, bool)   { return r.columns[i].Nullable() }

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	return r.columns[i].DecimalSize()
}
