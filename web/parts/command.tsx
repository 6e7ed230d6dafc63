import { Check, Copy } from 'lucide-react';
import { useState } from 'react';
import { safeText } from '../../src/core/safe-text.ts';

/** A command for the user's terminal, with a button that copies it. */
export function Command({ text }: { text: string }) {
  const [copied, setCopied] = useState<string>();
  const command = safeText(text);
  const label = copied === command ? 'Copied' : 'Copy';
  const copy = () => navigator.clipboard.writeText(command).then(() => setCopied(command));
  return (
    <p className="command">
      <code>{command}</code>
      <button type="button" className="bare" aria-label={label} title={label} onClick={copy}>
        {copied === command ? <Check /> : <Copy />}
      </button>
    </p>
  );
}
