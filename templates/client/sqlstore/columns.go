//resgen:optional ColumnTypes

package sqlstore

import "reflect"

// keepColumnTypes copies the column types before the rows are buffered. Afterwards pgx would report the next
// statement's columns, and SQLite, which takes the types from the current row, would report none.
func (r *txRows) keepColumnTypes() {
	if r == nil || r.end != nil {
		return
	}
	columns := make([]column, len(r.Columns()))
	for i := range columns {
		c := &columns[i]
		c.typeName, c.scanType = r.ColumnTypeDatabaseTypeName(i), r.ColumnTypeScanType(i)
		c.length, c.hasLength = r.ColumnTypeLength(i)
		c.precision, c.scale, c.isDecimal = r.ColumnTypePrecisionScale(i)
	}
	r.typedRows = describedRows{r.typedRows, columns}
}

type column struct {
	typeName                 string
	scanType                 reflect.Type
	length, precision, scale int64
	hasLength, isDecimal     bool
}

// describedRows report their column types from a saved copy.
type describedRows struct {
	typedRows
	columns []column
}

func (r describedRows) ColumnTypeDatabaseTypeName(i int) string { return r.columns[i].typeName }
func (r describedRows) ColumnTypeScanType(i int) reflect.Type   { return r.columns[i].scanType }

func (r describedRows) ColumnTypeLength(i int) (length int64, ok bool) {
	return r.columns[i].length, r.columns[i].hasLength
}

func (r describedRows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	return r.columns[i].precision, r.columns[i].scale, r.columns[i].isDecimal
}
