<?php
// Usage: php exchange_predis.php URL. Prints what Predis made of each reply, as JSON.
require 'Predis/Autoloader.php';
Predis\Autoloader::register();

[$client, $other] = [new Predis\Client($argv[1]), new Predis\Client($argv[1])];
$client->client('setname', 'exchange');
$seen = ['name' => $client->client('getname')];

$client->set('text', "你好\r\n");
$client->hmset('user', ['name' => 'ann']);
$seen['pipeline'] = $client->pipeline()->get('text')->incr('n')->hgetall('user')->execute();

$seen['transaction'] = $client->transaction()->incr('n')->rpush('list', ['a', 'b'])->execute();
try {
    $client->transaction(['watch' => 'n'], function ($queued) use ($other) {
        $queued->incr('n');
        $other->incr('n');
    });
} catch (Predis\Transaction\AbortedMultiExecException) {
    $seen['aborted'] = true;
}

$sha = $client->script('load', "return {redis.call('INCRBY', KEYS[1], ARGV[1]), ARGV[1]}");
$seen['script'] = $client->evalsha($sha, 1, 'n', 10);
try {
    $client->incr('list');
} catch (Predis\Response\ServerException $error) {
    $seen['error'] = $error->getErrorType();
}

$loop = $other->pubSubLoop(['subscribe' => 'news']);
foreach ($loop as $event) {
    if ($event->kind === 'subscribe') {
        $client->publish('news', 'hello');
    } elseif ($event->kind === 'message') {
        $seen['message'] = [$event->channel, $event->payload];
        $loop->stop();
    }
}

echo json_encode($seen);
