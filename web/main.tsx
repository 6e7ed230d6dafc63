import { QueryClient, QueryClientProvider } from '@tanstack/react-query';
import { Activity } from 'react';
import { createRoot } from 'react-dom/client';
import { useToken, watchForTokens } from './api/token.ts';
import { Locked } from './shell/locked.tsx';
import { Shell } from './shell/shell.tsx';

// The server is on this machine, so it does not matter whether the browser is online.
const queries = new QueryClient({
  defaultOptions: { queries: { networkMode: 'always', retry: false }, mutations: { networkMode: 'always' } },
});

/** While a new token is needed the views are only hidden, so that no draft is lost. */
function App() {
  const token = useToken();
  return (
    <QueryClientProvider client={queries}>
      {!token && <Locked />}
      <Activity mode={token ? 'visible' : 'hidden'}>
        <Shell />
      </Activity>
    </QueryClientProvider>
  );
}

watchForTokens();
createRoot(document.getElementById('root') ?? document.body).render(<App />);
