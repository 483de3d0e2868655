package cache

import (
	"database/sql"
	"time"

	"github.com/usc-scheduler/usc/internal/edge/rules"
)

// Rules that were replaced or deleted are kept this long, and only this many, so that a context
// which changes all the time can't fill a small disk.
const (
	historySpan = 3 * time.Hour
	maxHistory  = 20_000
)

// Period is one version of a context, and when the site decided by it.
type Period struct {
	Encoded rules.Encoded
	// Until is zero for the current version.
	Since, Until time.Time
}

// History returns a context's latest versions, newest first.
func (c *Cache) History(key string, limit int) ([]Period, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var periods []Period
	err := each(c.db, func(row *sql.Rows) error {
		var body []byte
		var since int64
		var until sql.NullInt64
		err := row.Scan(&body, &since, &until)
		period := Period{Encoded: body, Since: time.UnixMicro(since)}
		if until.Valid {
			period.Until = time.UnixMicro(until.Int64)
		}
		periods = append(periods, period)
		return err
	}, "SELECT body, since, until FROM rules WHERE context = ? AND (until IS NULL OR until >= ?) ORDER BY rowid DESC LIMIT ?",
		key, c.now().Add(-historySpan).UnixMicro(), limit)
	return periods, err
}

func prune(tx *sql.Tx, now time.Time) error {
	_, err := tx.Exec(`DELETE FROM rules WHERE until < max(?1,
		coalesce((SELECT until + 1 FROM rules WHERE until IS NOT NULL ORDER BY until DESC LIMIT 1 OFFSET ?2), ?1))`,
		now.Add(-historySpan).UnixMicro(), maxHistory)
	return err
}
