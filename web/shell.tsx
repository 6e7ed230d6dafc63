// The frame around every view: the header, the routes, the keyboard shortcuts and the dialogs.

import { Keyboard, Moon, Plus, Sun, SunMoon } from 'lucide-react';
import { useEffect, useLayoutEffect, useState } from 'react';
import { flushSync } from 'react-dom';
import { Link, Redirect, Route, Switch, useLocation, useSearchParams } from 'wouter';
import { useInbox, useNow } from './api/queries.ts';
import { storedText } from './browser-state.ts';
import icon from './icon.svg';
import { Inbox } from './inbox/inbox.tsx';
import { Shortcuts, useKeys } from './keyboard.tsx';
import { displayStateOf } from './model/display-state.ts';
import { dateTimeText } from './model/format.ts';
import { Dialog } from './parts/dialog.tsx';
import { Message } from './parts/notices.tsx';
import { Task } from './task/task.tsx';
import { History } from './views/history.tsx';
import { NewTaskDialog, type NewTaskPreset } from './views/new-task.tsx';
import { NOW_FILTERS, Now } from './views/now.tsx';
import { Usage } from './views/usage.tsx';

const storedTheme = storedText('theme');

const OVERDUE_MS = 4000;

const THEMES = {
  system: { Icon: SunMoon, next: 'dark' },
  dark: { Icon: Moon, next: 'light' },
  light: { Icon: Sun, next: 'system' },
};

export function Shell() {
  const [path, navigate] = useLocation();
  const [newTask, setNewTask] = useState<NewTaskPreset>();
  const [showsKeys, setShowsKeys] = useState(false);
  const { items = [], older = 0 } = useInbox({ inBackground: true }).data ?? {};
  const waiting = items.length + older;
  useKeys({
    1: () => navigate('/'),
    2: () => navigate('/now'),
    3: () => navigate('/history'),
    4: () => navigate('/usage'),
    l: () => document.querySelector<HTMLElement>('button.land')?.click(),
    '/': () => {
      if (path !== '/history') flushSync(() => navigate('/history'));
      document.querySelector<HTMLElement>('[type=search]')?.focus();
    },
    n: () => setNewTask({}),
    r: () => document.querySelector<HTMLElement>('.composer textarea')?.focus(),
    a: () => document.querySelector<HTMLElement>('.approval')?.focus(),
    '?': () => setShowsKeys(true),
  });

  return (
    <div className="shell">
      <header className="top">
        <span className="brand">
          <img src={icon} alt="" width={20} height={20} />
          <span>errand</span>
        </span>
        <nav>
          <Link href="/" aria-current={path === '/' && 'page'}>
            Inbox{waiting > 0 && <span className="count"> {waiting.toLocaleString('en')}</span>}
          </Link>
          <Link href="/now" aria-current={path === '/now' && 'page'}>
            Now
          </Link>
          <Link href="/history" aria-current={path === '/history' && 'page'}>
            History
          </Link>
          <Link href="/usage" aria-current={path === '/usage' && 'page'}>
            Usage
          </Link>
        </nav>
        <button
          type="button"
          className="bare wide-only"
          aria-label="Keyboard shortcuts"
          onClick={() => setShowsKeys(true)}
        >
          <Keyboard />
        </button>
        <ThemeButton />
        <button type="button" className="primary" onClick={() => setNewTask({})}>
          <Plus /> <span className="label">New task</span>
        </button>
      </header>
      <ConnectionStatus waiting={waiting} approvals={items.filter(({ kind }) => kind === 'approval').length} />
      <Switch>
        <Route path="/history" component={History} />
        <Route path="/usage" component={Usage} />
        <Route path="/tasks/:id">{({ id }) => <Task key={id} id={id} />}</Route>
        <Route path="/now">
          <Now onNewTask={setNewTask} />
        </Route>
        <Route>
          <Home onNewTask={() => setNewTask({})} />
        </Route>
      </Switch>
      <NewTaskDialog preset={newTask} onClose={() => setNewTask(undefined)} />
      <Dialog title="Keyboard" open={showsKeys} onClose={() => setShowsKeys(false)}>
        <Shortcuts />
      </Dialog>
    </div>
  );
}

/** The inbox. A link to `/` with one of Now's filters is from the time when Now was the first view, and still leads there. */
function Home({ onNewTask }: { onNewTask(): void }) {
  const [parameters] = useSearchParams();
  const isForNow = NOW_FILTERS.some((name) => parameters.has(name));
  return isForNow ? <Redirect to={`/now?${parameters}`} replace /> : <Inbox onNewTask={onNewTask} />;
}

/** Keeps the counts in the tab's title up to date, and shows a notice while the server does not answer. */
function ConnectionStatus({ waiting, approvals }: { waiting: number; approvals: number }) {
  const { data, error, dataUpdatedAt, isFetching } = useNow({ inBackground: true });
  // A server that hangs causes no error for a long time, so an answer that is overdue counts as one.
  const [overdueAfter, setOverdueAfter] = useState<number>();
  useEffect(() => {
    if (!isFetching) return;
    const timer = setTimeout(() => setOverdueAfter(dataUpdatedAt), OVERDUE_MS);
    return () => clearTimeout(timer);
  }, [isFetching, dataUpdatedAt]);
  const problem = error?.message ?? (overdueAfter === dataUpdatedAt ? 'errand has stopped answering.' : undefined);

  const running = data?.tasks.filter(({ status }) => status === 'running') ?? [];
  const stuck = running.filter((task) => displayStateOf(task) === 'stuck');
  const counts = [
    approvals && `${approvals} to approve`,
    waiting && `${waiting} in the inbox`,
    stuck.length && `${stuck.length} stuck`,
    running.length && `${running.length} running`,
  ];
  const title = [...(problem ? ['not live'] : counts), 'errand'].filter(Boolean).join(' · ');
  useEffect(() => {
    document.title = title;
  }, [title]);
  return (
    <div role="status">
      {problem && data && (
        <p className="offline">
          <b>Not live since {dateTimeText(dataUpdatedAt)}.</b> <Message text={problem} /> Tasks go on, and this page
          catches up by itself.
        </p>
      )}
    </div>
  );
}

function ThemeButton() {
  const value = storedTheme.useValue();
  const theme = value === 'dark' || value === 'light' ? value : 'system';
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  const { Icon, next } = THEMES[theme];
  const label = `Theme: ${theme}`;
  return (
    <button type="button" className="bare" aria-label={label} title={label} onClick={() => storedTheme.set(next)}>
      <Icon />
    </button>
  );
}
