import { QueryClient, QueryClientProvider } from '@tanstack/react-query';
import { Activity, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { ErrandError } from '../src/core/errors.ts';
import { request, token, tokenFromLink, useToken, watchForTokens } from './api/client.ts';
import icon from './icon.svg';
import { Problem } from './parts/notices.tsx';
import { Shell } from './shell.tsx';

// The server is on this machine, so requests are sent even when the browser believes that it is offline.
const queries = new QueryClient({
  defaultOptions: { queries: { networkMode: 'always', retry: false }, mutations: { networkMode: 'always' } },
});

/** While the page has no valid token, the views are hidden but stay mounted, so that nothing the user typed is lost. */
function App() {
  const token = useToken();
  return (
    <QueryClientProvider client={queries}>
      {!token && <TokenForm />}
      <Activity mode={token ? 'visible' : 'hidden'}>
        <Shell />
      </Activity>
    </QueryClientProvider>
  );
}

watchForTokens();
createRoot(document.getElementById('root') ?? document.body).render(<App />);

function TokenForm() {
  const [text, setText] = useState('');
  const [error, setError] = useState<Error | null>(null);

  async function unlock() {
    const given = tokenFromLink(text) ?? text.trim();
    try {
      await request('/projects', {}, given);
      token.set(given);
    } catch (cause) {
      setError(cause instanceof ErrandError ? new Error('That is not the token of this server.') : (cause as Error));
    }
  }

  return (
    <main className="locked">
      <img src={icon} alt="" width={32} height={32} />
      <h1>This page needs its token</h1>
      <p>
        Open the link that <code>errand ui</code> printed, or paste it here. Each start makes a new token. Your tasks
        are not affected.
      </p>
      <form action={unlock}>
        <input
          type="password"
          aria-label="Link or token"
          placeholder="Link or token"
          autoComplete="off"
          required
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <button type="submit" className="primary">
          Open
        </button>
      </form>
      <Problem error={error} />
    </main>
  );
}
