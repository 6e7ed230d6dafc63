const trigger = (when, action) => `CREATE TRIGGER sabotage ${when} BEGIN ${action}; END`;

/** For each count, a way to break errand that must raise it. A count that stays at 0 under this proves nothing. */
export const SABOTAGE = {
  lost: {
    how: 'the store drops results',
    kill: 'runner',
    sql: trigger('BEFORE INSERT ON records', 'SELECT raise(IGNORE)'),
  },
  doubled: {
    how: "the store forgets a call's key",
    kill: 'caller',
    sql: trigger('AFTER INSERT ON batches', 'UPDATE batches SET key = NULL'),
  },
  repeated: {
    how: 'the store forgets conversations',
    kill: 'runner',
    sql: trigger('BEFORE INSERT ON journal', 'SELECT raise(IGNORE)'),
  },
  left: {
    how: 'a process sheds its parent, session, variables and tag',
    kill: 'runner',
    stray: `env -i HOME="$HOME" PATH="$PATH" setsid -w sh -c 'sleep 600 &' >/dev/null 2>&1 23>&-;`,
  },
};
