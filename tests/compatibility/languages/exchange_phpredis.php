<?php
// Usage: php exchange_phpredis.php URL. Prints what phpredis made of each reply, as JSON.

function connect(array $url): Redis
{
    $client = new Redis();
    $client->connect($url['host'], $url['port']);
    $client->auth([$url['user'], $url['pass']]);
    $client->select((int) ltrim($url['path'], '/'));
    return $client;
}

$url = parse_url($argv[1]);
[$client, $other] = [connect($url), connect($url)];
$client->client('setname', 'exchange');
$seen = ['name' => $client->client('getname')];

$client->set('text', "你好\r\n");
$client->hMSet('user', ['name' => 'ann']);
$seen['pipeline'] = $client->pipeline()->get('text')->incr('n')->hGetAll('user')->exec();

$seen['transaction'] = $client->multi()->incr('n')->rPush('list', 'a', 'b')->exec();
$client->watch('n');
$other->incr('n');
$seen['aborted'] = $client->multi()->incr('n')->exec() === false;

$sha = $client->script('load', "return {redis.call('INCRBY', KEYS[1], ARGV[1]), ARGV[1]}");
$seen['script'] = $client->evalSha($sha, ['n', 10], 1);
$client->incr('list');
$seen['error'] = strtok($client->getLastError(), ' ');

// subscribe() never returns, so a child publishes once there is a subscriber.
if (pcntl_fork() === 0) {
    $publisher = connect($url);
    for ($tries = 0; $tries < 3000 && !$publisher->publish('news', 'hello'); $tries++) {
        usleep(10000);
    }
    exit;
}
$other->subscribe(['news'], function ($redis, $channel, $message) use ($seen) {
    echo json_encode($seen + ['message' => [$channel, $message]]);
    $redis->close();
    exit;
});
