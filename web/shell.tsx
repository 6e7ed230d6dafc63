// The frame around every view: the header, the routes, the keyboard shortcuts and the dialogs.

import { Keyboard, Moon, Plus, Sun, SunMoon } from 'lucide-react';
import { useEffect, useLayoutEffect, useState } from 'react';
import { flushSync } from 'react-dom';
import { Link, Route, Switch, useLocation } from 'wouter';
import { useNow } from './api/queries.ts';
import { storedText } from './browser-state.ts';
import icon from './icon.svg';
import { Shortcuts, useKeys } from './keyboard.tsx';
import { displayStateOf } from './model/display-state.ts';
import { dateTimeText } from './model/format.ts';
import { Dialog } from './parts/dialog.tsx';
import { Message } from './parts/notices.tsx';
import { Task } from './task/task.tsx';
import { History } from './views/history.tsx';
import { NewTaskDialog, type NewTaskPreset } from './views/new-task.tsx';
import { Now } from './views/now.tsx';

const storedTheme = storedText('theme');

const THEMES = {
  system: { Icon: SunMoon, next: 'dark' },
  dark: { Icon: Moon, next: 'light' },
  light: { Icon: Sun, next: 'system' },
};

export function Shell() {
  const [path, navigate] = useLocation();
  const [newTask, setNewTask] = useState<NewTaskPreset>();
  const [showsKeys, setShowsKeys] = useState(false);
  useKeys({
    1: () => navigate('/'),
    2: () => navigate('/history'),
    '/': () => {
      if (path !== '/history') flushSync(() => navigate('/history'));
      document.querySelector<HTMLElement>('[type=search]')?.focus();
    },
    n: () => setNewTask({}),
    r: () => document.querySelector<HTMLElement>('.composer textarea')?.focus(),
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
            Now
          </Link>
          <Link href="/history" aria-current={path === '/history' && 'page'}>
            History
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
          <Plus /> New task
        </button>
      </header>
      <ConnectionStatus />
      <Switch>
        <Route path="/history" component={History} />
        <Route path="/tasks/:id">{({ id }) => <Task key={id} id={id} />}</Route>
        <Route>
          <Now onNewTask={setNewTask} />
        </Route>
      </Switch>
      <NewTaskDialog preset={newTask} onClose={() => setNewTask(undefined)} />
      <Dialog title="Keyboard" open={showsKeys} onClose={() => setShowsKeys(false)}>
        <Shortcuts />
      </Dialog>
    </div>
  );
}

/** Keeps the counts in the tab's title up to date, and shows a notice while the server cannot be reached. */
function ConnectionStatus() {
  const { data, error, dataUpdatedAt } = useNow({ inBackground: true });
  const running = data?.tasks.filter(({ status }) => status === 'running') ?? [];
  const stuck = running.filter((task) => displayStateOf(task) === 'stuck');
  const counts = [stuck.length && `${stuck.length} stuck`, running.length && `${running.length} running`];
  const title = [...(error ? ['not live'] : counts), 'errand'].filter(Boolean).join(' · ');
  useEffect(() => {
    document.title = title;
  }, [title]);
  return (
    <div role="status">
      {error && data && (
        <p className="offline">
          <b>Not live since {dateTimeText(dataUpdatedAt)}.</b> <Message text={error.message} /> Tasks go on, and this
          page catches up by itself.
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
