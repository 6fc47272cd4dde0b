package profile

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const sqliteMagic = "SQLite format 3\x00"

// A database is a SQLite file that is open for reading. Only its tables are
// queried, since a view can run for ever.
type database struct {
	ctx  context.Context
	conn *sql.Conn
	// columns are in lower case, by the table's name.
	columns map[string][]string
	tables  []string
	budget  NameBudget
}

func (f *file) identifyDatabase(ctx context.Context) error {
	// An unpacked copy is made again for the reading, so that only one exists at a time.
	if info, err := os.Stat(f.name); err == nil && info.Mode().IsRegular() {
		defer f.removeCopy()
	}
	return f.withDatabase(ctx, func(db *database) error {
		switch {
		case len(db.suffixes(rocpdKernels))+len(db.suffixes("rocpd_region")) > 0:
			f.format, f.read = &rocpdSQLite, readRocpd
		case db.has("rocpd_op") && db.has("rocpd_string"):
			f.format, f.read = &rpdSQLite, readRPD
		case db.has("StringTable"):
			return errNvprof
		case db.has("StringIds") || db.has(nsysKernels) || db.has("NVTX_EVENTS"):
			f.format, f.read = &nsysSQLite, readNsys
		case db.has("KERN") || db.has("OPS"):
			return &unknownError{reason: "rocprof's working database: give the CSV or JSON beside it", companion: true}
		default:
			return unknown("a SQLite database with neither nsys's nor rocpd's tables, nor rocmProfileData's")
		}
		return nil
	})
}

func (f *file) withDatabase(ctx context.Context, use func(*database) error) error {
	if err := f.unpack(ctx); err != nil {
		return err
	}
	path, err := filepath.Abs(f.path)
	if err != nil {
		return err
	}
	// immutable takes no lock and makes no file, but would miss a write-ahead log.
	query := "mode=ro&_pragma=query_only(1)&_pragma=trusted_schema(0)"
	if log, err := os.Stat(path + "-wal"); err != nil || log.Size() == 0 {
		query += "&immutable=1"
		if err := checkWhole(path); err != nil {
			return err
		}
	}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query}).String())
	if err != nil {
		return err
	}
	defer pool.Close() //nolint:errcheck // nothing was written
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // nothing was written
	if _, err := sqlite.Limit(conn, sqlite3.SQLITE_LIMIT_LENGTH, maxValueBytes); err != nil {
		return err
	}
	db := &database{ctx: ctx, conn: conn, columns: map[string][]string{}}
	if err := db.readSchema(); err != nil {
		return err
	}
	return use(db)
}

// checkWhole compares the file with the size that its header gives.
func checkWhole(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var header [100]byte
	if n, err := io.ReadFull(file, header[:]); errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the database is cut off at byte %d, inside its header", n)
	} else if err != nil {
		return err
	}
	pageBytes := int64(binary.BigEndian.Uint16(header[16:]))
	if pageBytes == 1 {
		pageBytes = 1 << 16
	}
	want := pageBytes * int64(binary.BigEndian.Uint32(header[28:]))
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil && size < want {
		return fmt.Errorf("the database is cut off at byte %d of %d", size, want)
	}
	return err
}

func (db *database) readSchema() error {
	var table, column string
	return db.rows("sqlite_schema", `SELECT t.name, lower(c.name) FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.rootpage > 0`, []any{&table, &column}, func() error {
		if db.columns[table] == nil {
			db.tables = append(db.tables, table)
		}
		db.columns[table] = append(db.columns[table], column)
		return db.budget.Take(column)
	})
}

func (db *database) has(table string) bool { return db.columns[table] != nil }

// suffixes lists what follows prefix in the names of tables.
func (db *database) suffixes(prefix string) []string {
	var found []string
	for _, table := range db.tables {
		if suffix, ok := strings.CutPrefix(table, prefix); ok {
			found = append(found, suffix)
		}
	}
	return found
}

func quoted(identifier string) string { return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"` }

// selection lists the named columns of a table, with NULL for each that it
// lacks, since schemas differ between releases.
func (db *database) selection(table, names string) string {
	var list []string
	for name := range strings.FieldsSeq(names) {
		if slices.Contains(db.columns[table], strings.ToLower(name)) {
			list = append(list, quoted(table)+"."+quoted(name))
		} else {
			list = append(list, "NULL")
		}
	}
	return strings.Join(list, ", ")
}

// scan visits each row of a table, with the named columns read into targets. An
// absent table is an empty one.
func (db *database) scan(table, names string, targets []any, visit func() error) error {
	if !db.has(table) {
		return nil
	}
	return db.rows(table, "SELECT "+db.selection(table, names)+" FROM "+quoted(table), targets, visit)
}

func (db *database) rows(table, query string, targets []any, visit func() error) error {
	rows, err := db.conn.QueryContext(db.ctx, query)
	if err != nil {
		return fmt.Errorf("table %s: %w", table, err)
	}
	defer rows.Close() //nolint:errcheck // Err reports the same
	row := 1
	for ; rows.Next(); row++ {
		err := rows.Scan(targets...)
		if err == nil {
			err = visit()
		}
		if err != nil {
			return fmt.Errorf("table %s, row %d: %w", table, row, err)
		}
	}
	if err := rows.Err(); err != nil {
		return fmt.Errorf("table %s, row %d: %w", table, row, err)
	}
	return nil
}

// texts reads a table of names by id. Of two columns, the first that is not empty counts.
func (db *database) texts(table, first, second string) (map[int64]string, error) {
	var (
		id    number
		texts [2]sql.NullString
	)
	byID := map[int64]string{}
	return byID, db.scan(table, "id "+first+" "+second, []any{&id, &texts[0], &texts[1]}, func() error {
		text := texts[0].String
		if text == "" {
			text = texts[1].String
		}
		byID[id.value] = text
		return db.budget.Take(text)
	})
}

// Scan takes a database cell.
func (n *number) Scan(cell any) error {
	switch value := cell.(type) {
	case int64:
		*n = known(value)
	case float64:
		*n = known(int64(value))
	case string:
		*n = label(value)
	default:
		*n = number{}
	}
	return nil
}
