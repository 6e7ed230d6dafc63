import { useState } from 'react';
import { ErrandError } from '../../src/core/errors.ts';
import { request } from '../api/client.ts';
import { token, tokenIn } from '../api/token.ts';
import icon from '../icon.svg';
import { Problem } from '../parts/notices.tsx';

export function Locked() {
  const [text, setText] = useState('');
  const [error, setError] = useState<Error | null>(null);

  async function unlock() {
    const given = tokenIn(text) ?? text.trim();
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
